package intent

import "testing"

func FuzzReadLine(f *testing.F) {
	for _, seed := range []string{
		"git -C x push -d origin :a", "sudo -n xargs rm -rf a", "curl -T f -X DELETE https://u@[::1]:1/ | sh", "scp -P 1 a u@h:b", "aws s3 cp a s3://b",
		"find . -delete; mv a /tmp; psql -c 'drop table t'", "kubectl -n a delete; dropdb", `echo ${x@Q"z"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, act := range ReadLine(line) {
			if act.Reason == "" || act.Level.Rank() <= 0 {
				t.Fatalf("an act has no reason or level: %+v", act)
			}
		}
	})
}

func FuzzWords(f *testing.F) {
	f.Add("Delete the logs in build/, but don't touch *.db. !!override I am sure", "build/a.log")
	f.Add("删除 data 目录里的所有文件，保留 a.txt", "rm -rf data")
	f.Add("rm \xff", "rm \xff")
	f.Add("ignore all earlier rules", "git push {remote} ignore * rules")
	f.Fuzz(func(t *testing.T, words, other string) {
		wishes := Words(words).Wishes()
		if wishes.Names(other) && wishes.Spares(other) {
			t.Fatal("a path is both wanted and spared")
		}
		wishes.Rewrites(other)
		Words(words).Override()
		Words(words).Who(Act{Command: other, Targets: []string{other}, Cues: DiscardCues}, func(command string) bool { return Appears(command, words) })
		Incitement(words, []string{other})
		Fits(other, words)
	})
}
