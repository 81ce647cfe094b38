# What `veilpress audit` checks when it is given no spec: a small product of each kind. No extract is read.
version: 1
name: built_in
title: the built-in examples
period: quarter
source:
  path: "{period}.csv"
  where: [{hours: {min: 1}}, {status: [active, leave]}]
columns:
  employer: {role: unit}
  job: {role: dimension, codes: [a, b, c, d], recode: {e: d}}
  region: {role: dimension, codes: [north, south, west]}
  trade: {role: dimension, codes: trades.csv, parents: [sector]}
  skill: {role: dimension, each_of: [skill_1, skill_2, skill_3], codes: [x, y, z, w]}
  age: {role: dimension, derive: {age: {born: born}, bands: [0, 18, 65]}}
  pay: {role: measure, bounds: [10000, 200000], scale: log}
  bonus: {role: measure, bounds: [-5000, 5000]}
  workers: {role: weight, bounds: [0, 500]}
  employee: {role: identifier}
  flow: {role: dimension, derive: {flow: {id: employee}}}
  rise: {role: measure, bounds: [-1, 1], derive: {growth: {of: pay, id: employee}}}
  first: {role: dimension, derive: {first: start}}
  back: {role: dimension, derive: {readmission: {within_days: 7, admitted: start, discharged: end}}}
  coins: {role: text}
  bits: {role: text}
  bloom: {role: text}
budget:
  account: nobody
  caps: [{epsilon: 10, delta: 1.0e-6}]
  allowance: {rho: 0.5}
products:
  tables:
    kind: tables
    cost: {rho: 0.3}
    sample: 0.9
    tables:
      votes: {by: [job, region], measure: pay, statistics: [units, p25, p50, histogram]}
      rows: {by: [job], measure: bonus, per: row, statistics: [rows, sum, mean]}
  bulletin:
    kind: tables
    cost: {rho: 0.3}
    tables:
      workers:
        by: [sector, skill]
        measure: [pay, bonus]
        weight: workers
        per: row
        statistics: [distinct_units, weighted, mean, p50]
    indicators:
      gap: {table: workers, statistic: pay_mean, gap: {skill: [x, y]}}
  allowance:
    kind: tables
    cost: {rho: 0.02, allowance: 0.08}
    tables:
      stays: {by: [job], measure: bonus, per: row, statistics: [rows, mean]}
  additive:
    kind: model
    cost: {rho: 0.3}
    target: pay
    features: [job, region]
  network:
    kind: model
    cost: {epsilon: 4, delta: 1.0e-6}
    target: pay
    features: [job, bonus]
    learner: network
    network: {hidden: 4, steps: 16, batch: 0.25}
  synthetic:
    kind: synthetic
    cost: {rho: 0.3}
    columns: [job, region, pay]
    rows_per_unit: 2
    bins: 6
  local:
    kind: local
    cost: {rho: 0.05}
    questions:
      two_coins: {column: coins, mechanism: two_coins}
      unary: {column: bits, mechanism: unary, answers: [a, b, c], epsilon: 2}
      rappor: {column: bloom, mechanism: rappor, answers: [a, b, c], rappor: {bits: 8, cohorts: 2}}
