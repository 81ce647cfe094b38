# Simulated payroll. `veilpress up` and `veilpress demo` write its extracts.
version: 1
name: example_payroll
title: Pay by occupation and region (simulated)
period: quarter
source:
  path: ../data/payroll/{period}.parquet

columns:
  employer_id: {role: unit}
  occupation: {role: dimension, codes: occupations.csv, parents: [major_group]}
  region: {role: dimension, codes: regions.csv, parents: [area]}
  annual_pay: {role: measure, bounds: [10000, 400000], scale: log}

validation:
  changes: refuse   # an extract that differs much from the quarter before needs --accept-changes

budget:
  account: example_employers
  caps:
    - {epsilon: 1.9, delta: 1.0e-6, months: 12}   # four quarters of this dataset and of example_hours
    - {epsilon: 7, delta: 1.0e-6}                 # for all time

products:
  pay:
    kind: tables
    cost: {share: 0.8, periods: 40}   # ten years; example_hours takes another tenth of the cap
    sample: 0.9
    min_units: 100
    tables:
      by_occupation_region:
        by: [occupation, region]
        measure: annual_pay
        per: unit
        statistics: [p25, p50, p75]
