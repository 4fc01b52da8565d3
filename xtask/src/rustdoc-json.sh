#!/bin/sh
# Rustdoc with JSON output. Set for Cargo itself, the variable would make it build every macro again.
RUSTC_BOOTSTRAP=1 exec rustdoc -Zunstable-options --output-format=json "$@"
