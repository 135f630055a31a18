#!/bin/sh
# `outgrow vm destroy` from a clone. It takes the same options: see --help.
set -eu
exec "$(dirname "$(dirname "$(readlink -f "$0")")")/scripts/run" vm destroy "$@"
