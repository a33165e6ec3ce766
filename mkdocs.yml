site_name: hf-lstmcrf
site_description: A small, fast BiLSTM-CRF tagger and skip-gram word vectors, as Hugging Face models
theme: readthedocs
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            # transformers makes configs dataclasses at run time, so their arguments are in no signature.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_", "!^(head|emissions|apply_context|has_tagger|run_record)$"]
            merge_init_into_class: true
            show_root_toc_entry: false
            show_signature_annotations: true
            separate_signature: true
            show_source: false
