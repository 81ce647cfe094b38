# A pay bulletin from a simulated survey of employers. docs/bulletins.md walks through it.
version: 1
name: example_pay_bulletin
title: Earnings, hours and turnover (simulated)
description: Pay, the gender pay gap, hires and leavers, from a simulated quarterly survey of employers.
publisher: Example Statistics Office
licence: CC-BY-4.0
called: {unit: employer, row: job}
period: quarter
source:
  path: ../data/earnings_survey/{period}.parquet

columns:
  employer_id: {role: unit}
  employee_id: {role: identifier}
  occupation: {role: dimension, codes: occupations.csv, parents: [major_group]}
  region: {role: dimension, codes: regions.csv, parents: [area]}
  sex: {role: dimension, codes: [female, male]}
  weight: {role: weight, bounds: [10, 80]}   # the jobs that a row stands for
  annual_pay:
    role: measure
    title: Full-time annual pay
    measured_in: dollars a year
    decimals: 0
    bounds: [10000, 250000]
    scale: log
  weekly_hours: {role: measure, title: Weekly hours, measured_in: hours a week, decimals: 1, bounds: [10, 50]}
  flow: {role: dimension, title: Since the quarter before, derive: {flow: {id: employee_id}}}
  growth:
    role: measure
    title: Stayers' pay growth
    percent: true
    derive: {growth: {of: annual_pay, id: employee_id}}
    bounds: [-0.05, 0.07]

validation:
  changes: refuse

budget:
  account: example_surveyed_employers
  caps:
    - {epsilon: 2.2, delta: 1.0e-6, months: 12}   # five releases, since each also reads the quarter before, and a revision
    - {epsilon: 7, delta: 1.0e-6}

products:
  bulletin:
    kind: tables
    cost: {share: 0.8, periods: 40}   # ten years
    min_units: 100
    tables:
      earnings:
        title: Pay and hours by occupation and sex
        by: [major_group, sex]
        measure: [annual_pay, weekly_hours]
        weight: weight
        per: row
        statistics: [distinct_units, weighted, mean, p50]
      flows:
        title: Hires, stayers and leavers by area
        by: [area, flow]
        weight: weight
        per: row
        statistics: [weighted]
      pay_growth:
        title: Stayers' pay growth by area
        by: [area]
        measure: growth
        weight: weight
        per: row
        statistics: [p50]
    indicators:
      gender_pay_gap:
        title: Gender gap in median pay
        table: earnings
        statistic: annual_pay_p50
        gap: {sex: [female, male]}
      hours_difference:
        title: Women's mean hours less men's
        table: earnings
        statistic: weekly_hours_mean
        difference: {sex: [female, male]}
      hires_per_leaver:
        title: Hires for each leaver
        table: flows
        statistic: weighted
        ratio: {flow: [hire, leaver]}
