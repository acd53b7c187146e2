#!/bin/sh
# Compiles the project's own packages with the line tables that a profile needs.
case $(uname) in
    Darwin) split=unpacked ;;
    *) split=off ;;
esac
exec "$@" -C debuginfo=line-tables-only -C strip=none -C "split-debuginfo=$split"
