package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	// sent DIR prints every object of a bucket in a directory, with what is compressed in it unpacked.
	scriptCommands["sent"] = positive(1, func(ts *testscript.TestScript, args []string) {
		decoder, err := zstd.NewReader(nil)
		ts.Check(err)
		defer decoder.Close()
		bucket := os.DirFS(ts.MkAbs(args[0]))
		ts.Check(fs.WalkDir(bucket, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(bucket, name)
			if start := bytes.Index(data, []byte("\x28\xb5\x2f\xfd")); start >= 0 {
				data, err = decoder.DecodeAll(data[start:], data[:start:start])
			}
			fmt.Fprintf(ts.Stdout(), "%s\n%s\n", name, data)
			return err
		}))
	})
}
