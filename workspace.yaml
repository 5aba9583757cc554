load_from:
  - python_module: horse_pipeline.definitions
