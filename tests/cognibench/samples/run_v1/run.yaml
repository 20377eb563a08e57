format: evaldf.cognibench.run
version: 1
run: synthetic_20261225_0914
stem: synthetic
token: 40fe2546288e47c68987b964b7ea1ea8
tasks_file: synthetic_ingested_20261225_0914.json
tasks_digest: e357f4b393aae4c3e29ef96d61c8a070c3a634d016b17ed598e940c6193a0060
config:
  structuring_model: owl-judge
  judge_model: owl-judge
  structuring_template: maths.txt
  judging_template: maths.txt
  criteria:
  - Problem Understanding
  - Assumptions
  - Logical Implications
  - Results Formulae
  - Rigor and Completeness
  scores:
  - 'Yes'
  - 'No'
  - Partial
  fail_if_any_no: true
  partial_if_any_partial: true
  pass_if_all_yes: true
  flag_on_partial_score: false
  flag_on_trivial_justification: true
  flag_on_verification_failure: true
  trivial_justification_length: 10
  temperature: 0.0
  max_tokens: 4096
  max_asks: 3
  url: null
  concurrency: 4
  inputs: []
  output_dir: data
  batch: false
  poll_seconds: 30.0
  max_polls: 480
templates:
  structuring: Set this out as JSON.
  judging: <solution_to_mark>{structured_model_response}</solution_to_mark>
