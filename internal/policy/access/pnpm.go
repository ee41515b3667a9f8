package access

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

var pnpmStoreSetting = regexp.MustCompile(`(?m)^\x{FEFF}?[ \t]*(?:store-dir[ \t]*=|storeDir:)[ \t]*["']?([^"'\r\n]*?)["']?[ \t\r]*(?: #.*)?$`)

// sharePnpmStore has pnpm use the store that it uses outside, as a cache. pnpm chooses its store by where
// a hard link from the project works. No link leaves the workspace's mount, so it would choose another one,
// and then refuse a node_modules from the other side. The store is named in pnpm's global settings, which all others override.
func sharePnpmStore(files *reach.Files, places profiles.Places) {
	homes := places.Expand([]string{"$PNPM_HOME", "$XDG_DATA_HOME/pnpm", "~/.local/share/pnpm"})
	if places.Workspace == "" || len(homes) == 0 ||
		safefs.FileType(homes[0]) == 0 && safefs.FileType(places.Workspace+"/pnpm-lock.yaml") == 0 && !onPath("pnpm", places.Getenv("PATH")) {
		return
	}
	add := func(store string) {
		if store = strings.Replace(store, "${HOME}", "~", 1); strings.HasPrefix(store, "/") || strings.HasPrefix(store, "~/") {
			files.Caches = append(files.Caches, places.Expand([]string{store})[:1]...)
		}
	}
	named := func(name string) bool {
		setting := pnpmStoreSetting.FindSubmatch(readSettings(name, files.Roots))
		if setting != nil && places.Home != "" {
			add(string(setting[1]))
		}
		return setting != nil
	}
	files.Caches = append(files.Caches, places.Expand([]string{"$npm_config_store_dir", "$NPM_CONFIG_STORE_DIR", "$pnpm_config_store_dir", "$PNPM_CONFIG_STORE_DIR"})...)
	for _, name := range places.Expand([]string{"~/.npmrc"}) {
		named(name)
	}
	store, settings := defaultPnpmStore(homes[0], places.Workspace), places.Expand([]string{"$XDG_CONFIG_HOME/pnpm", "~/.config/pnpm"})
	if store == "" || len(settings) == 0 {
		return
	}
	add(store)
	files.Appended = map[string]string{}
	// pnpm 11 moved its settings from the first file to the second.
	for name, start := range map[string]string{"/rc": "store-dir=", "/config.yaml": "storeDir: "} {
		if !named(settings[0] + name) {
			files.Appended[settings[0]+name] = start + strconv.Quote(store) + "\n"
		}
	}
	slices.Sort(files.Caches)
}

// defaultPnpmStore returns the store that pnpm chooses outside, or "" if it has nothing but the workspace to link to.
func defaultPnpmStore(pnpmHome, workspaceDir string) string {
	type volume struct {
		mount        uint64
		major, minor uint32
	}
	volumeOf := func(name string) volume {
		var stat unix.Statx_t
		for unix.Statx(unix.AT_FDCWD, name, 0, unix.STATX_MNT_ID, &stat) != nil && name != "/" {
			name = filepath.Dir(name)
		}
		return volume{stat.Mnt_id, stat.Dev_major, stat.Dev_minor}
	}
	own, store := volumeOf(workspaceDir), ""
	if volumeOf(pnpmHome) == own {
		return pnpmHome + "/store"
	}
	for dir := workspaceDir; dir != "/"; {
		if dir = filepath.Dir(dir); volumeOf(dir) == own && unix.Access(dir, unix.W_OK) == nil {
			store = filepath.Join(dir, ".pnpm-store")
		}
	}
	return store
}

func onPath(program, searchPath string) bool {
	return slices.ContainsFunc(filepath.SplitList(searchPath), func(dir string) bool {
		return filepath.IsAbs(dir) && safefs.FileType(dir+"/"+program) != 0
	})
}
