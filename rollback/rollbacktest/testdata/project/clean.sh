rm -r build
[ "$1" != --all ] || rm local.conf
