package access

import (
	"os"
	"slices"
	"testing"
)

func TestPnpmIsToldOfTheUsersStore(t *testing.T) {
	planner, dir := newPlanner(t)
	settings := dir + "/home/.config/pnpm"
	if files := plan(t, planner, dir).Sandbox.Files; files.Appended != nil {
		t.Errorf("without pnpm, it appends %v", files.Appended)
	}
	check(t, os.WriteFile(dir+"/work/pnpm-lock.yaml", nil, 0o600))
	for variable, store := range map[string]string{
		"LANG=C": dir + "/home/.local/share/pnpm/store", "XDG_DATA_HOME=" + dir + "/data": dir + "/data/pnpm/store", "PNPM_HOME=" + dir + "/data": dir + "/data/store",
	} {
		files := plan(t, planner, dir, variable).Sandbox.Files
		if files.Appended[settings+"/rc"] != `store-dir="`+store+"\"\n" || files.Appended[settings+"/config.yaml"] != `storeDir: "`+store+"\"\n" || !slices.Contains(files.Caches, store) {
			t.Errorf("with %s, it appends %v", variable, files.Appended)
		}
	}
	check(t, os.MkdirAll(settings, 0o700))
	check(t, os.WriteFile(settings+"/config.yaml", []byte("\ufeffstoreDir: '~/own store' # mine\r\n"), 0o600))
	if files := plan(t, planner, dir).Sandbox.Files; files.Appended[settings+"/config.yaml"] != "" || !slices.Contains(files.Caches, dir+"/home/own store") {
		t.Errorf("with a store of the user's choice, it appends %v, and the caches are %v", files.Appended, files.Caches)
	}
}
