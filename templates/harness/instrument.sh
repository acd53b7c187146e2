#!/bin/sh
# Cargo runs rustc through this for the members of the workspace, whose builds it then keeps
# apart from the plain ones. Dependencies are built once for both.
case " ${CARGO_CRATE_NAME-} $* " in
    " build_script_"* | *" --crate-type proc-macro "*) exec "$@" ;;
esac
exec "$@" -C instrument-coverage
