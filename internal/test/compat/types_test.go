package compat

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const (
	apiPackage = "clawrun/internal/api"
	verbsDir   = "../../cli"
)

// addTypes adds the JSON keys of the API's and the public packages' types, the keys of a profile, and the
// names of the public types' members. apidiff does not look at the members of an alias for an internal type.
func (f facts) addTypes(t *testing.T) {
	t.Helper()
	list := exec.Command("go", "list", "-trimpath", "-export", "-f", "{{.ImportPath}} {{.Export}}", apiPackage,
		"clawrun/browser/...", "clawrun/profiles/...", "clawrun/rollback/...", "clawrun/sandbox/...", "clawrun/snapshot/...")
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(output)) {
		path, exportData, _ := strings.Cut(strings.TrimSpace(line), " ")
		if path != apiPackage && strings.Contains(path, "/internal/") {
			continue
		}
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(exportData) }).Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			declared, isType := pkg.Scope().Lookup(name).(*types.TypeName)
			if !isType || !declared.Exported() {
				continue
			}
			qualified := filepath.Base(path) + "." + name
			f.addKeys("json", "json "+qualified, declared.Type(), 0)
			if path != apiPackage {
				f.addMembers("go "+qualified, declared.Type())
			}
			if qualified == "profiles.Profile" {
				f.addKeys("toml", "profile", declared.Type(), 2)
			}
		}
	}
}

func (f facts) addMembers(path string, declared types.Type) {
	if !types.IsInterface(declared) {
		if record, isStruct := declared.Underlying().(*types.Struct); isStruct {
			for field := range record.Fields() {
				if field.Exported() {
					f.add(path + "." + field.Name())
				}
			}
		}
		declared = types.NewPointer(declared)
	}
	for method := range types.NewMethodSet(declared).Methods() {
		if method.Obj().Exported() {
			f.add(path + "." + method.Obj().Name() + "()")
		}
	}
}

// addKeys adds the keys that a struct's tags give it in a format. It follows named types to the given
// depth, and the others always, since those are listed nowhere else.
func (f facts) addKeys(format, path string, of types.Type, depth int) {
	record, isStruct := of.Underlying().(*types.Struct)
	if !isStruct {
		return
	}
	for i := range record.NumFields() {
		field := record.Field(i)
		key, _, _ := strings.Cut(reflect.StructTag(record.Tag(i)).Get(format), ",")
		kind, element := shape(field.Type())
		if key == "" && field.Embedded() {
			f.addKeys(format, path, element, depth)
		} else if key != "" && key != "-" {
			f.add(path+"."+key, kind)
			if named, isNamed := element.(*types.Named); !isNamed || !named.Obj().Exported() || depth > 0 {
				f.addKeys(format, path+"."+key, element, depth-1)
			}
		}
	}
}

// shape says what kind of value a key holds, and returns the type inside its pointers, lists and maps.
func shape(of types.Type) (kind string, element types.Type) {
	switch outer := of.Underlying().(type) {
	case *types.Pointer:
		return shape(outer.Elem())
	case *types.Slice:
		kind, element = shape(outer.Elem())
		return "list of " + kind, element
	case *types.Map:
		kind, element = shape(outer.Elem())
		return "map of " + kind, element
	case *types.Basic:
		if outer.Info()&types.IsNumeric != 0 {
			return "number", of
		}
		return outer.Name(), of
	default:
		return "struct", types.Unalias(of)
	}
}

// addVerbsJSON adds the keys that verbs print from types of their own, which only the source shows.
func (f facts) addVerbsJSON(t *testing.T) {
	t.Helper()
	err := filepath.WalkDir(verbsDir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if field, isField := node.(*ast.Field); isField && field.Tag != nil {
				if key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ","); key != "" {
					f.add("json of a verb:", key)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
