#let report = json("content.json")
#let sheet = report.layout != "report"

#set document(title: report.title, keywords: report.signature)
#set page(paper: "a4", margin: if sheet { 1.4cm } else { (x: 2.1cm, y: 1.8cm) }, footer: context {
  set text(8pt, fill: luma(110))
  if not sheet { report.title + h(1fr) + counter(page).display() }
})
#set page(height: auto) if report.layout == "tall sheet"
#set text(if sheet { 8.5pt } else { 10pt }, font: ("Libertinus Serif", ..json("fonts.json")))
#set list(spacing: 0.75em)
#show heading: set block(above: 1.3em, below: 0.7em)
#show heading.where(level: 1): set text(13pt)
#show figure: set block(above: 1.3em, below: 1.3em)
#show figure.caption: set text(if sheet { 8pt } else { 9pt })
#show figure.caption: it => block(width: 100%, sticky: it.position == top, align(left, it))
#show figure.where(kind: table): set figure.caption(position: top)
#set figure(numbering: none) if sheet

#let title-lines = {
  block(below: 0.9em, text(19pt, weight: "bold", report.title))
  par(text(fill: luma(90), report.subtitle))
}

#let stressed = block.with(width: 100%, above: 1.3em, inset: 10pt, fill: luma(244), stroke: (left: 2pt))

#let cells(item, padding, height) = {
  let starts = item.groups.fold((0,), (found, group) => found + (found.last() + group.last(),)).slice(1)
  table(
    columns: if item.prose { (auto,) * (item.header.len() - 1) + (1fr,) } else { item.header.len() },
    align: (column, _) => (if item.numeric.at(column) { right } else { left }) + if item.prose { top } else { bottom },
    stroke: (column, _) => if column in starts { (left: 0.3pt + luma(170)) },
    fill: (_, row) => if row - 1 - int(item.groups != ()) in item.strong { luma(235) },
    inset: (column, _) => (
      left: if column == 0 { 3pt } else { padding },
      right: if column == item.header.len() - 1 and item.groups == () { 3pt } else { padding },
      y: height,
    ),
    table.hline(stroke: 0.8pt),
    table.header(
      ..item.groups.map(((title, span)) => table.cell(colspan: span, align: center, strong(title))),
      ..item.header.map(strong),
    ),
    table.hline(stroke: 0.4pt),
    ..item.rows.enumerate().map(((n, row)) => if n in item.strong { row.map(strong) } else { row }).flatten(),
    table.hline(stroke: 0.8pt),
  )
}

// A table is padded out to the width of the page, or scaled down to it.
#let fitted(item, height) = layout(room => {
  let tight = cells(item, 3pt, height)
  let width = measure(tight).width
  let gaps = calc.max(1, 2 * item.header.len() - if item.groups == () { 2 } else { 1 })
  if width < room.width { align(left, cells(item, calc.min(30pt, 3pt + (room.width - width - 0.1pt) / gaps), height)) }
  else if sheet or item.rows.len() <= 24 { scale(room.width / width * 100%, reflow: true, box(width: width, tight)) }
  else { tight }
})

#let ruled(item) = {
  show figure: set block(breakable: item.rows.len() > 24 or item.prose)
  let (size, height) = if sheet { (7pt, 2pt) }
    else if item.prose { (7.5pt, 2.4pt) }
    else if item.header.len() > 9 { (8pt, 2.8pt) }
    else if item.first { (10pt, 4pt) }
    else { (9pt, 2.8pt) }
  set text(size, number-width: "tabular")
  figure(kind: table, caption: item.caption, if item.prose { cells(item, 5pt, height) } else { fitted(item, height) })
}

#let render-blocks(start, stop) = for (index, item) in report.blocks.enumerate().slice(start, stop) {
  if item.kind == "heading" { heading(level: item.level, item.text) }
  if item.kind == "verdict" {
    stressed(text(11.5pt, item.text))
  }
  if item.kind == "paragraph" { block(sticky: index + 1 < report.blocks.len(), par(item.text)) }
  if item.kind == "bullets" { list(..item.items) }
  if item.kind == "terms" {
    let cells = item.items.map(((term, meaning)) => (strong(term), meaning)).flatten()
    let body = grid(columns: 2, gutter: if sheet { 0.75em } else { 1em }, ..cells)
    if item.compact { body = text(9pt, grid(columns: 2, column-gutter: 1em, row-gutter: 0.75em, ..cells)) }
    if item.stressed { stressed(body) } else { body }
  }
  if item.kind == "page" {
    [#block(above: 0pt, below: 0pt, height: 0.1pt) <end>]
    context if query(<end>).first().location().position().y > 20cm { pagebreak(weak: true) }
  }
  if item.kind == "table" { ruled(item) }
  if item.kind == "figure" { figure(image(item.file, width: 100%), caption: item.caption) }
}

// The body is laid out on a wider page and scaled back, by the first factor at which it fits.
#let shrink-to-page(body) = layout(size => {
  let widen(percentage) = block(width: size.width * 100 / percentage, breakable: false, body)
  let fits(percentage) = measure(widen(percentage)).height * percentage / 100 < size.height - 1pt
  let percentage = range(100, 49, step: -2).find(fits)
  if percentage == none or percentage == 100 { body }
  else { scale(percentage * 1%, origin: top + left, reflow: true, widen(percentage)) }
})

#let shrunk-count = report.blocks.position(item => item.kind == "page" and item.shrink_to_fit)
#if shrunk-count == none {
  title-lines + render-blocks(0, report.blocks.len())
} else {
  shrink-to-page(title-lines + render-blocks(0, shrunk-count)) + render-blocks(shrunk-count, report.blocks.len())
}
