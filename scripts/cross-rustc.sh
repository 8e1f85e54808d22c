#!/bin/sh
# Runs the compiler of scripts/cross-toolchain.sh with the features that have since become stable and that Cempala uses.
exec "$@" --allow=unused_features '-Zcrate-attr=feature(bool_to_result,string_from_utf8_lossy_owned,strip_circumfix)'
