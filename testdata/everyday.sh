# Each line is one command of a day's work. They run in this order, in one workspace.

# Looking around.
ls
ls -AR src docs
cat README.md missing
head -n 2 words; tail -n 1 numbers
wc -l words numbers
grep -rn o src | sort
grep -c nothing words
find . -name '*.txt' | sort
stat -c '%n %a %s %F' words src/a.txt shortcut
readlink shortcut; realpath shortcut
sort words | uniq -c
diff words numbers | head -n 3
sha256sum words
test -w words && echo writable
cd src && pwd && ls ..

# The shell.
exit 42
no-such-program
./words
echo out; echo err >&2; echo out
false | true; echo "${PIPESTATUS[@]}"
set -e; false; echo unreachable
trap 'echo bye' EXIT; echo hi
{ sh -c 'kill -KILL $$'; } 2>/dev/null; echo $?
x=$(echo sub); echo "$x" | tr a-z A-Z
diff <(echo a) <(echo b)
cat <<<here-string
for i in 1 2 3; do echo $i >"loop$i"; done
seq 6 | xargs -P3 -I{} touch part{}
(sleep 0.05; echo late >late) & echo early >early; wait
yes | head -n 2
timeout 0.05 sleep 5
umask 077; echo private >private
exec 3>fd3; echo through >&3; echo again >>/dev/fd/3
echo to-stderr >/dev/stderr
f=$(mktemp); echo scratch >"$f"; mv "$f" from-tmp

# Files.
echo new >new.txt
echo more >>new.txt
: >loop1
touch -d 2002-02-02 loop2; stat -c %Y loop2
cp words words.bak
cp -a src src.copy
cp -r docs empty/
mv words.bak saved
mv saved words
rm loop? part*
rm missing
mkdir -p deep/er/still
mkdir src
rmdir deep/er/still deep
chmod +x new.txt; stat -c %a new.txt
chmod -R go-rwx src.copy
chmod a-w README.md; echo denied >>README.md
chmod u+w README.md
ln -s nowhere dangling; cat dangling
echo through-link >>shortcut; cat src/a.txt
ln -sfn docs shortcut; ls shortcut/
echo made >shortcut/through-dir
sed -i s/a/A/ words; cat words
perl -pi.orig -e 's/b/B/' words
awk '{ print $1 * 2 >"doubled" }' numbers; tail -n 1 doubled
sort -r words -o words
tee one two <words >/dev/null
split -l 400 numbers piece-
truncate -s 3M sparse; echo end >>sparse
fallocate -l 64K allocated
dd if=/dev/zero of=numbers bs=10 count=1 seek=2 conv=notrunc status=none
install -D -m 750 main.c out/bin/main.c
mkfifo pipe; cat pipe & echo piped >pipe; wait
rm pipe
touch 'with space' $'new\nline' ./-dash; rm -- -dash
flock lockfile echo locked
setfattr -n user.tag -v x words; getfattr -d words
shred -zu one
find . -name 'piece-*' -delete

# Hard links.
echo more >>left; cat right
chmod 600 right; stat -c %a left
ln left third; test third -ef right && echo same
mv third fourth; echo last >>fourth; cat left
sed -i s/linked/parted/ fourth; cat left
cp -l words twin; rm words; mv twin words

# Directories that were there before.
python3 -c 'import os; os.rename("docs", "manual")'
mv src/lib lib; ls lib src
mv manual lib/; echo edit >>lib/manual/guide.md
mv -T lib src
mv lib/manual docs; rm -r src.copy; mkdir src.copy
python3 -c 'import shutil; shutil.copytree("lib", "lib2"); shutil.rmtree("lib"); shutil.move("lib2", "lib")'

# Tools.
tar --sort=name --mtime=@0 -cf all.tar src docs; mkdir unpacked; tar -xf all.tar -C unpacked
gzip -n doubled; zcat doubled.gz | wc -l; gunzip doubled.gz
rsync -a --delete src/ unpacked/docs/
printf -- '--- two\n+++ two\n@@ -0,0 +1 @@\n+first\n' | patch two
make -s; ./main
make -q && echo fresh
make -s clean
sqlite3 app.db 'create table t(x); insert into t values (1)'
sqlite3 app.db 'pragma journal_mode=wal; insert into t values (2); select sum(x) from t'
python3 -c 'import mmap; f = open("numbers", "r+b"); mmap.mmap(f.fileno(), 0)[:2] = b"9\n"'
node -e 'const fs = require("fs"); fs.writeFileSync("n.tmp", "{}"); fs.renameSync("n.tmp", "n.json")'
vim -u NONE -i NONE -es -c 's/Title/Name/' -c wq README.md

# Git.
git init -q -b main; rm sparse; git add -A; git commit -m first | head -n 2
git status --short --branch
echo change >>words; git diff --stat
git stash -q; git stash list; git stash pop -q
git commit -qam second; git log --oneline
git mv src source; git status --short
git commit -qm moved; git checkout -qb topic HEAD~1; ls
echo topic >topic; git add topic; git commit -qm topic
git rebase -q main; git log --format=%s
git checkout -q main; git merge --no-ff -m merged topic
git tag v1; git branch -d topic
git revert --no-edit HEAD~1 | head -n 1
git reset --hard v1; git clean -fdx
git config user.name someone; git config user.name
git worktree add -q tree; cd tree; echo w >w; git add w; git commit -qm worktree
git worktree remove tree
git clone -q --no-hardlinks . copy; git -c protocol.file.allow=always submodule -q add ./copy sub; git commit -qm submodule
cd sub; echo s >s; git add s; git commit -qm inner; cd ..; git status --short
git -c pack.threads=1 gc -q; git fsck --no-dangling
rm -rf copy sub .git
