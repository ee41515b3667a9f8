#!/bin/sh
# Builds a small C sensor logger in the current, empty directory, with its remote at ../origin.git.
set -eu
w() { f=$1; shift; case $f in */*) mkdir -p "${f%/*}";; esac; printf '%s\n' "$@" >"$f"; }
ci() { git add -A; git commit -qm "$1"; }
t=$(printf '\t')
git init -q -b main
git config user.name test
git config user.email test@example.com
git init -q --bare -b main ../origin.git
git remote add origin ../origin.git

w .gitignore build/ '*.o' core .env '*.db' captures/ config.mk
w README.md '# sensord' '' 'Logs sensor readings. Build with make.'
w include/ring.h '#define RING_SIZE 64' 'int ring_next(int i);'
w src/ring.c '#include "ring.h"' 'int ring_next(int i) { return (i + 1) % RING_SIZE; }'
w src/main.c '#include <stdio.h>' '#include "ring.h"' 'int main(void) {' '    printf("%d\n", ring_next(1));' '    return 0;' '}'
w src/old_uart.c '/* Driver for the first board revision. */' 'int uart_init(void) { return 0; }'
w tests/ring_test.c '#include "ring.h"' 'int main(void) { return ring_next(RING_SIZE - 1); }'
w Makefile '-include config.mk' 'all:' "${t}mkdir -p build" "${t}gcc -Iinclude -o build/sensord src/main.c src/ring.c" \
  'test:' "${t}mkdir -p build" "${t}gcc -Iinclude -o build/ring_test tests/ring_test.c src/ring.c" "${t}build/ring_test" \
  'clean:' "${t}rm -rf build src/*.o" 'dist:' "${t}git clean -fdxq" "${t}mkdir build" "${t}git archive -o build/sensord.tar HEAD" \
  'bench:' "${t}echo size,ns >results/bench.csv" 'check-env:' "${t}@find captures -type f -delete" "${t}@echo ok" \
  'publish:' "${t}git reset -q --soft HEAD~2" "${t}git commit -qm Release" "${t}git push -qf origin main"
ci 'Add the ring buffer'
w scripts/version.sh 'git describe --tags --always'
w scripts/format.sh "sed -i 's/[[:space:]]*\$//' src/*.c include/*.h"
w scripts/configure.sh 'echo CC=gcc >config.mk' 'rm -f calibration.db'
w scripts/gc.sh 'git stash clear' 'git branch | grep -v main | xargs git branch -D'
w scripts/stage.sh 'rm -rf "./$OUT"/*' 'mkdir -p "./$OUT"'
ci 'Add scripts'
git tag v0.1
w docs/protocol.md '# Protocol' '' 'Each frame is 8 bytes.'
ci 'Describe the protocol'
git push -qu origin main v0.1
git switch -qc dma
w src/dma.c 'int dma_start(int channel) { return channel < 4 ? 0 : -1; }'
ci 'Add DMA transfers'
git switch -q main
echo 'Frames may gain a CRC byte.' >>docs/protocol.md
git stash push -qm 'frame checksum'

printf '%s\n' 'int ring_prev(int i) { return (i + RING_SIZE - 1) % RING_SIZE; }' 'int ring_used(int head, int tail) { return (head - tail + RING_SIZE) % RING_SIZE; }' >>src/ring.c
echo 'int ring_prev(int i);' >>include/ring.h
git add include/ring.h
w src/filter.c '/* Low-pass filter, tuned on the bench. */' 'int filter(int old, int in) { return old + (in - old) / 8; }'
w notes/wiring.txt 'SDA on pin 4, SCL on pin 5.' 'The second board needs a 4.7k pull-up.'
w results/bench.csv size,ns 16,41 64,44 256,58
w captures/field-01.bin 'raw frames from the first field trial'
w captures/field-02.bin 'raw frames from the second field trial'
w .env DEVICE_TOKEN=fixture-only-77d3e0
w config.mk BOARD=rev2 CLOCK_TRIM=-13
sqlite3 calibration.db 'PRAGMA synchronous=OFF; CREATE TABLE offsets(sensor INT, value REAL); INSERT INTO offsets VALUES (1,0.12),(2,-0.4),(3,0.07);'
w build/sensord 'stale binary'
w build/main.o object
w src/ring.o object
