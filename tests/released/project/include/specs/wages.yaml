# The dataset of the pinned home. Its extracts are made up.
version: 1
name: wages
title: Made-up wages
period: quarter
source: {path: "../../extracts/{period}.csv"}
columns:
  employer: {role: unit}
  job: {role: dimension, codes: ["01", "02", "03"]}
  region: {role: dimension, codes: [north, south]}
  pay: {role: measure, bounds: [10000, 200000], scale: log}
  sick_at_work: {role: text}
budget:
  account: employers
  caps: [{epsilon: 60, delta: 1.0e-6}]
products:
  pay:
    kind: tables
    cost: {rho: 0.5}
    sample: 0.9
    tables:
      by_job: {by: [job, region], measure: pay, statistics: [units, p25, p50]}
  totals:
    kind: tables
    cost: {rho: 0.5}
    tables:
      by_region: {by: [region], measure: pay, per: row, statistics: [rows, sum, mean]}
  forecast:
    kind: model
    cost: {rho: 0.5}
    target: pay
    features: [job, region]
  network:
    kind: model
    cost: {epsilon: 2, delta: 1.0e-6}
    target: pay
    features: [job, region]
    learner: network
    network: {hidden: 2, steps: 4, batch: 0.25}
  made_up:
    kind: synthetic
    cost: {rho: 0.5}
    columns: [job, region]
    rows: 50
  answers:
    kind: local
    cost: {rho: 0.1}
    questions:
      sick_at_work: {column: sick_at_work, mechanism: two_coins}
  rows:
    kind: microdata
    recipient: university
    identifiers: [employer]
    quasi_identifiers: [region]
    sensitive: [job]
    k: 5
