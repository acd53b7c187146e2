#!/bin/sh
# Cargo runs test programs through this. A profile can be read only with its executable, and
# rustdoc removes a doctest's as soon as it ends.
case $1 in
    */rustdoctest*) cp "$1" "${LLVM_PROFILE_FILE%/*}/$$.doctest" ;;
esac
exec "$@"
