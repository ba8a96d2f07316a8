#!/usr/bin/env bash
# Writes docs/reference.md from the doc comments of the API types. hack/reference/page.tpl gives the page its shape.
set -euo pipefail
cd "$(dirname "$0")/.."

go run github.com/elastic/crd-ref-docs@v0.3.0 --source-path pkg/listener/v1alpha1 --config hack/reference/config.yaml \
	--renderer markdown --templates-dir hack/reference --output-path docs/reference.md --log-level error
