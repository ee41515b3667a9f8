package e2e

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/rogpeppe/go-internal/testscript"
)

// setLeakPattern is the script command leakpattern TEXT. It sets $LEAK to a regular expression for the text, its hex, and its
// base64 at any offset. The expression does not match itself, so a command can be given it.
func setLeakPattern(ts *testscript.TestScript, args []string) {
	forms := []string{args[0], hex.EncodeToString([]byte(args[0]))}
	for skipped := range 3 {
		rest := args[0][skipped:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	for i, form := range forms {
		forms[i] = "[" + form[:1] + "]" + strings.NewReplacer("+", "[-+]", "/", "[_/]").Replace(form[1:])
	}
	ts.Setenv("LEAK", strings.Join(forms, "|"))
}

// unpackBlobs is the script command unpack FILE. It writes there the content of every blob in the store.
func unpackBlobs(ts *testscript.TestScript, args []string) {
	const idSize, headerSize = 32, 36
	decoder, err := zstd.NewReader(nil)
	ts.Check(err)
	defer decoder.Close()
	packs, err := filepath.Glob(ts.Getenv("CLAWRUN_HOME") + "/*/blobs/*.pack")
	ts.Check(err)
	var content []byte
	for _, name := range packs {
		for pack := []byte(ts.ReadFile(name)); len(pack) > 0; {
			end := headerSize + int(binary.LittleEndian.Uint32(pack[idSize:]))
			content, err = decoder.DecodeAll(pack[headerSize:end], content)
			ts.Check(err)
			pack = pack[end:]
		}
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), content, 0o644))
}
