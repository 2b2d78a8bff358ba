#!/bin/sh
# A small program with two planted faults: parser.sh SIZE NAME MODE.
case $3 in read | write) ;; *) echo "no such mode" >&2; exit 2 ;; esac
case $1 in
  -1) kill -s SEGV $$ ;;
  '' | *[!0-9]*) echo "not a size" >&2; exit 2 ;;
esac
case $2 in
  '') exec sleep 600 ;;
  */*) echo "not a name" >&2; exit 2 ;;
esac
