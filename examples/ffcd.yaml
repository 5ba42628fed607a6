# yaml-language-server: $schema=../docs/challenge.schema.json
# A landmark challenge. ffcd.py writes its two tables.
slug: ffcd
title: Colorectal cancer survival from early tumour kinetics
description: 150 patients of the FFCD 2000-05 trial (Ducreux et al. 2011).
endpoint: death
origin: randomization
landmark_months: 6
horizon_months: 12

data:
  table: ffcd-patients.csv
  id: id
  several_rows: {keep: last, by: time1}
  outcome:
    time: {column: time1, unit: years}
    event: {column: state, occurred: [1], censored: [0]}
  features:
    arm: {column: treatment, levels: {sequential: [S], combination: [C]}}
    age: {column: age, type: category}
    who_status: {column: who.PS, type: category}
    resection: {column: prev.resection}
  tumour_sizes:
    table: ffcd-sizes.csv
    time: {column: day, unit: days}
    size: {column: cm, unit: cm}
    new_lesion: {column: new, present: [1], absent: [0]}

split:
  random: {test: 0.4}
  seed: example  # a real challenge keeps its seed secret
