# The pipeline. params.yaml says what to run; this file changes only when the code does.
#
# A stage depends on the outputs that it reads, and on its manifest under .imitant/sources: its settings, its code,
# the user's files and the versions of the libraries. Outputs are listed file by file, because DVC deletes an output
# before it runs a stage, and a folder might also hold a file of the user's.
vars:
  # Python, with src/ and inputs/ added to the user's PYTHONPATH.
  - python: sh stages/python.sh

stages:
  # Writes the manifests. It runs every time, since DVC cannot itself see most of what they hold.
  sources:
    cmd: ${python} stages/sources.py
    always_changed: true
    params: [params.yaml: ]
    deps: [inputs]
    outs: [.imitant/sources]

  # Fits a building to the log of each task whose id is `fitted`. It comes first, since `check` opens every task.
  fit:
    foreach: ${study.logs}
    do:
      cmd: ${python} stages/fit.py ${key}
      deps: [".imitant/sources/${key}/fit.json"]
      outs: ["data/${key}/fit/building.safetensors", "data/${key}/fit/trial_schedule.csv", ".imitant/fitted/${key}"]

  # Refuses a faulty params.yaml before anything trains. Its output is always the same.
  check:
    cmd: ${python} stages/check.py
    deps: [.imitant/sources/check.json, .imitant/fitted]
    outs: [.imitant/checked]

  expert:
    matrix: &experts {task: "${study.experts}"}
    cmd: ${python} stages/expert.py ${item.task}
    deps: [.imitant/checked, ".imitant/sources/${item.task}/expert.json"]
    outs:
      - data/${item.task}/expert/seed0/policy.safetensors
      - data/${item.task}/expert/seed0/training.json
      - data/${item.task}/expert/seed0/artifacts.safetensors
      - data/${item.task}/timings/expert/seed0/timing.json
      - data/${item.task}/timings/expert/seed0/events.out.tfevents.imitant
      - data/${item.task}/expert/seed0/checkpoint0.safetensors
      - data/${item.task}/expert/seed0/checkpoint1.safetensors
      - data/${item.task}/expert/seed0/checkpoint2.safetensors
      - data/${item.task}/expert/seed0/checkpoint3.safetensors
      - data/${item.task}/expert/seed0/checkpoint4.safetensors
      - data/${item.task}/expert/seed0/checkpoint5.safetensors

  record:
    matrix: *experts
    cmd: ${python} stages/record.py ${item.task}
    deps: [".imitant/sources/${item.task}/record.json", "data/${item.task}/expert/seed0"]
    outs:
      - data/${item.task}/datasets/demonstrations/description.json
      - data/${item.task}/datasets/demonstrations/train/observations.csv
      - data/${item.task}/datasets/demonstrations/train/actions.csv
      - data/${item.task}/datasets/demonstrations/train/outcomes.csv
      - data/${item.task}/datasets/demonstrations/train/final_observations.csv
      - data/${item.task}/datasets/demonstrations/train/measurements.csv
      - data/${item.task}/datasets/demonstrations/train/metadata.json
      - data/${item.task}/datasets/demonstrations/held_out/observations.csv
      - data/${item.task}/datasets/demonstrations/held_out/actions.csv
      - data/${item.task}/datasets/demonstrations/held_out/outcomes.csv
      - data/${item.task}/datasets/demonstrations/held_out/final_observations.csv
      - data/${item.task}/datasets/demonstrations/held_out/measurements.csv
      - data/${item.task}/datasets/demonstrations/held_out/metadata.json

  import_logs:
    foreach: ${study.logs}
    do:
      cmd: ${python} stages/import_logs.py ${key}
      deps: [.imitant/checked, ".imitant/sources/${key}/import_logs.json"]
      outs:
        - data/${key}/datasets/demonstrations/description.json
        - data/${key}/datasets/demonstrations/train/observations.csv
        - data/${key}/datasets/demonstrations/train/actions.csv
        - data/${key}/datasets/demonstrations/train/outcomes.csv
        - data/${key}/datasets/demonstrations/train/final_observations.csv
        - data/${key}/datasets/demonstrations/train/measurements.csv
        - data/${key}/datasets/demonstrations/train/metadata.json
        - data/${key}/datasets/demonstrations/held_out/observations.csv
        - data/${key}/datasets/demonstrations/held_out/actions.csv
        - data/${key}/datasets/demonstrations/held_out/outcomes.csv
        - data/${key}/datasets/demonstrations/held_out/final_observations.csv
        - data/${key}/datasets/demonstrations/held_out/measurements.csv
        - data/${key}/datasets/demonstrations/held_out/metadata.json

  q_tables:
    matrix: {task: "${study.hql}"}
    cmd: ${python} stages/q_tables.py ${item.task}
    deps: [.imitant/checked, ".imitant/sources/${item.task}/q_tables.json"]
    outs: ["data/${item.task}/datasets/q_tables.safetensors"]

  bc: &train
    vars: [method: bc]
    matrix: &bc {task: "${study.bc}", seed: "${study.seeds}"}
    cmd: ${python} stages/train.py ${item.task} ${method} ${item.seed}
    deps: [.imitant/checked, ".imitant/sources/${item.task}/train.${method}.json",
      "data/${item.task}/datasets/demonstrations"]
    outs:
      - data/${item.task}/${method}/seed${item.seed}/policy.safetensors
      - data/${item.task}/${method}/seed${item.seed}/training.json
      - data/${item.task}/${method}/seed${item.seed}/artifacts.safetensors
      - data/${item.task}/timings/${method}/seed${item.seed}/timing.json
      - data/${item.task}/timings/${method}/seed${item.seed}/events.out.tfevents.imitant

  gail:
    <<: *train
    vars: [method: gail]
    matrix: &gail {task: "${study.gail}", seed: "${study.seeds}"}

  diffuser:
    <<: *train
    vars: [method: diffuser]
    matrix: &diffuser {task: "${study.diffuser}", seed: "${study.seeds}"}

  hql:
    <<: *train
    vars: [method: hql]
    matrix: &hql {task: "${study.hql}", seed: "${study.seeds}"}
    deps: [".imitant/sources/${item.task}/train.hql.json", "data/${item.task}/datasets/q_tables.safetensors"]

  ppo: &reinforce
    <<: *train
    vars: [method: ppo]
    matrix: &ppo {task: "${study.ppo}", seed: "${study.seeds}"}
    deps: [.imitant/checked, ".imitant/sources/${item.task}/train.${method}.json"]

  dqn:
    <<: *reinforce
    vars: [method: dqn]
    matrix: &dqn {task: "${study.dqn}", seed: "${study.seeds}"}

  # Any method under a name of its own.
  variant:
    matrix: &variants {run: "${study.variants}", seed: "${study.seeds}"}
    cmd: ${python} stages/train.py ${item.run.task} ${item.run.name} ${item.seed}
    deps: [.imitant/checked, ".imitant/sources/${item.run.task}/train.${item.run.name}.json",
      "data/${item.run.task}/datasets", "data/${item.run.task}/expert"]
    outs:
      - data/${item.run.task}/${item.run.name}/seed${item.seed}/policy.safetensors
      - data/${item.run.task}/${item.run.name}/seed${item.seed}/training.json
      - data/${item.run.task}/${item.run.name}/seed${item.seed}/artifacts.safetensors
      - data/${item.run.task}/timings/${item.run.name}/seed${item.seed}/timing.json
      - data/${item.run.task}/timings/${item.run.name}/seed${item.seed}/events.out.tfevents.imitant

  data_efficiency:
    matrix: {run: "${study.data_efficiency}", seed: "${study.seeds}"}
    cmd: ${python} stages/data_efficiency.py ${item.seed} ${item.run}
    deps: [.imitant/checked, ".imitant/sources/${item.run.task}/data_efficiency.${item.run.method}.json",
      "data/${item.run.task}/datasets"]
    outs: ["data/${item.run.task}/data_efficiency/${item.run.method}/seed${item.seed}.json"]

  controls:
    matrix: {task: "${study.tasks}"}
    cmd: ${python} stages/controls.py ${item.task}
    deps: [.imitant/checked, ".imitant/sources/${item.task}/controls.json"]
    outs: ["data/${item.task}/evaluations/controls.json"]

  evaluate_expert:
    matrix: *experts
    cmd: ${python} stages/evaluate.py ${item.task} expert 0
    deps: [".imitant/sources/${item.task}/evaluate.expert.json", "data/${item.task}/expert/seed0"]
    outs:
      - data/${item.task}/evaluations/expert/seed0/evaluation.json
      - data/${item.task}/evaluations/expert/seed0/frames.png

  evaluate_ppo: &evaluate
    vars: [method: ppo]
    matrix: *ppo
    cmd: ${python} stages/evaluate.py ${item.task} ${method} ${item.seed}
    deps: [".imitant/sources/${item.task}/evaluate.${method}.json", "data/${item.task}/${method}/seed${item.seed}"]
    outs:
      - data/${item.task}/evaluations/${method}/seed${item.seed}/evaluation.json
      - data/${item.task}/evaluations/${method}/seed${item.seed}/frames.png
  evaluate_dqn: {<<: *evaluate, vars: [method: dqn], matrix: *dqn}

  evaluate_hql:
    <<: *evaluate
    vars: [method: hql]
    matrix: *hql
    deps: [".imitant/sources/${item.task}/evaluate.hql.json", "data/${item.task}/hql/seed${item.seed}",
      "data/${item.task}/datasets/q_tables.safetensors"]

  # A method that learned from demonstrations is also held against the held-out ones.
  evaluate_bc: &evaluate_imitator
    <<: *evaluate
    vars: [method: bc]
    matrix: *bc
    deps: [".imitant/sources/${item.task}/evaluate.${method}.json", "data/${item.task}/${method}/seed${item.seed}",
      "data/${item.task}/datasets/demonstrations"]
  evaluate_gail: {<<: *evaluate_imitator, vars: [method: gail], matrix: *gail}
  evaluate_diffuser: {<<: *evaluate_imitator, vars: [method: diffuser], matrix: *diffuser}

  evaluate_variant:
    matrix: *variants
    cmd: ${python} stages/evaluate.py ${item.run.task} ${item.run.name} ${item.seed}
    deps: [".imitant/sources/${item.run.task}/evaluate.${item.run.name}.json", "data/${item.run.task}/datasets",
      "data/${item.run.task}/${item.run.name}/seed${item.seed}"]
    outs:
      - data/${item.run.task}/evaluations/${item.run.name}/seed${item.seed}/evaluation.json
      - data/${item.run.task}/evaluations/${item.run.name}/seed${item.seed}/frames.png

  # Each method's training curve, averaged over its seeds, for `dvc plots`.
  curve_expert: &curve
    vars: [method: expert]
    matrix: *experts
    cmd: ${python} stages/curve.py ${item.task} ${method}
    deps: [".imitant/sources/${item.task}/curve.${method}.json", "data/${item.task}/${method}"]
    outs: ["reports/plots/${item.task}/${method}.csv"]
  curve_bc: {<<: *curve, vars: [method: bc], matrix: {task: "${study.bc}"}}
  curve_gail: {<<: *curve, vars: [method: gail], matrix: {task: "${study.gail}"}}
  curve_diffuser: {<<: *curve, vars: [method: diffuser], matrix: {task: "${study.diffuser}"}}
  curve_hql: {<<: *curve, vars: [method: hql], matrix: {task: "${study.hql}"}}
  curve_ppo: {<<: *curve, vars: [method: ppo], matrix: {task: "${study.ppo}"}}
  curve_dqn: {<<: *curve, vars: [method: dqn], matrix: {task: "${study.dqn}"}}

  curve_variant:
    matrix: {run: "${study.variants}"}
    cmd: ${python} stages/curve.py ${item.run.task} ${item.run.name}
    deps: [".imitant/sources/${item.run.task}/curve.${item.run.name}.json", "data/${item.run.task}/${item.run.name}"]
    outs: ["reports/plots/${item.run.task}/${item.run.name}.csv"]

  # The task's folder links every stage that writes into it. The report reads only what `study` lists.
  report:
    matrix: {task: "${study.tasks}"}
    cmd: ${python} stages/report.py ${item.task}
    deps: [".imitant/sources/${item.task}/report.json", "data/${item.task}"]
    outs:
      - reports/${item.task}.pdf
      - reports/tasks/${item.task}/digest.json
      - reports/tasks/${item.task}/episodes.csv

  summary:
    cmd: ${python} stages/summary.py
    deps: [.imitant/sources/summary.json, reports/tasks]
    outs: [reports/summary.pdf]
    metrics: [reports/metrics.json]

plots:
  - reports/plots: {x: epoch, y: return, x_label: "epoch (% of the budget)"}
