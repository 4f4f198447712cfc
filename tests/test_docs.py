import re
import runpy

from ruamel.yaml import YAML

from tests.projects import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_settings_page_is_up_to_date():
    assert (ROOT / "docs/settings.md").read_text() == runpy.run_path(str(ROOT / "docs/make_settings.py"))["page"]()


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_links_to_sections_name_a_heading():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([\w/.-]*)#([^)]+)", page.read_text())]
    assert links
    assert [(path, name) for page, path, name in links if name not in anchors(page.parent / (path or page))] == []


def test_every_documented_override_names_a_key_of_params_yaml():
    keys = [key for page in PAGES for key in re.findall(r"-S '?([a-z_.]+)=", page.read_text())]
    assert keys
    for key in keys:
        section = YAML(typ="safe").load(ROOT / "params.yaml")
        for part in key.split("."):
            assert part in section, key
            section = section[part]
