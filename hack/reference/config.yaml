# Settings of crd-ref-docs, which hack/reference.sh runs.
processor:
  ignoreFields: ["TypeMeta$", "metadata$"]
