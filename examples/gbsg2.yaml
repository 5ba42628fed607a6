# yaml-language-server: $schema=../docs/challenge.schema.json
# Write the table beside this file with:
#   python -c "from lifelines.datasets import load_gbsg2; load_gbsg2().to_csv('gbsg2.csv', index_label='patient')"
slug: breast
title: Breast cancer recurrence
description: The German Breast Cancer Study Group's trial GBSG2 (Schumacher et al. 1994).
endpoint: recurrence or death
origin: trial entry
horizon_months: 36

data:
  table: gbsg2.csv
  id: patient
  outcome:
    time: {column: time, unit: days}
    event: {column: cens, occurred: [1], censored: [0]}
  features:  # no other column ever reaches a team
    age: {column: age, unit: years}
    nodes: {column: pnodes, description: Positive lymph nodes}
    size: {column: tsize, unit: mm}
    progesterone: {column: progrec, unit: fmol}
    grade:
      column: tgrade
      levels: {low: [I], high: [II, III]}

split:
  random: {validation: 0.2, test: 0.3}

phases:
  - {name: practice, split: validation}
  - {name: final, split: test, accepts: [predictions, container], max_submissions: 3}

baselines:
  - {name: baseline-nodes, model: linear, features: [nodes]}
  - {name: baseline-all, model: linear}

subgroups: [grade]
dependence: [size]
