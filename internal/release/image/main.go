// Image writes an OCI image archive from local files, with no container engine and no registry.
//
//	image -base FILE -name NAME -out FILE PROGRAM...
//
// The programs go in /usr/local/bin, and the first is the entrypoint.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	base := flag.String("base", "", "a tar file of a root filesystem, or an OCI image archive")
	name := flag.String("name", "localhost/clawrun:latest", "the name that the image gets when it is imported")
	out := flag.String("out", "", "the archive to write")
	flag.Parse()
	if *base == "" || *out == "" || flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := build(*base, *name, *out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func build(basePath, name, out string, programs []string) error {
	scratch, err := os.MkdirTemp("", "clawrun-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	base, err := openBase(basePath, scratch+"/base")
	if err != nil {
		return fmt.Errorf("%s is neither a tar file of a root filesystem nor an OCI image archive: %w", basePath, err)
	}
	image, err := extend(base, programs)
	if err != nil {
		return err
	}
	return writeArchive(image, name, out, scratch+"/layout")
}
