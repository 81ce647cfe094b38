# A second dataset about the same simulated employers, so it shares their account. Each release waits for approval.
version: 1
name: example_hours
title: Weekly hours by region (simulated)
period: quarter
schedule: 0 6 15 1,4,7,10 *   # two weeks after the quarter's end
source:
  path: ../data/payroll/{period}.parquet

columns:
  employer_id: {role: unit}
  region: {role: dimension, codes: regions.csv, parents: [area]}
  weekly_hours: {role: measure, bounds: [10, 60]}

validation:
  changes: refuse

budget:
  account: example_employers
  caps:
    - {epsilon: 1.9, delta: 1.0e-6, months: 12}
    - {epsilon: 7, delta: 1.0e-6}

products:
  hours:
    kind: tables
    cost: {share: 0.1, periods: 40}
    min_units: 100
    approvers: [admin]
    tables:
      by_region:
        by: [region]
        measure: weekly_hours
        per: unit
        statistics: [units, mean]
