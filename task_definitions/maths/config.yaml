# Settings for `evaldf cognibench run --config`. Every key may be left out. Apart from the input
# files, these are the defaults. The problems, answers and labels in this folder are synthetic.
input_options:
  file_paths: [synthetic_export.json, synthetic_table.csv]
llm_client:
  model: gpt-4o
  temperature: 0
  max_tokens: 4096
  max_asks: 3
  concurrency: 4
structuring_settings:
  prompt_template: maths.txt
evaluation_settings:
  prompt_template: maths.txt
  expected_criteria:
    - Problem Understanding
    - Assumptions
    - Logical Implications
    - Results Formulae
    - Rigor and Completeness
  allowed_scores: ["Yes", "No", "Partial"]
human_review_settings:
  flag_rules:
    flag_on_partial_score: false
    flag_on_trivial_justification: true
    flag_on_verification_failure: true
aggregation_settings:
  aggregation_rules:
    fail_if_any_no: true
    partial_if_any_partial: true
    pass_if_all_yes: true
  consistency_checks:
    enable_trivial_justification_check: true
    trivial_justification_length_threshold: 10
output_options:
  output_dir: data
batch_settings:
  enabled: false
  poll_interval_seconds: 30
  max_poll_attempts: 480
