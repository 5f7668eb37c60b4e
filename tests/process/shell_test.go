package process

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	shellName     = regexp.MustCompile("^[\"`](\\S*/)?((ba|da|a|z|k)?sh|busybox|SHELL)([\"`]| -c)")
	programRunner = regexp.MustCompile(`^(os\.StartProcess|(syscall|unix)\.(Exec|ForkExec|StartProcess)|"(os|k8s\.io/utils)/exec")$`)
)

func TestOnlyTheMounterRunsProgramsAndNoneIsAShell(t *testing.T) {
	root := os.DirFS("../..")
	forTests := []string{"cmd/zonal-sim", "internal/testutil/apiserver", "internal/testutil/sandbox", "internal/testutil/testbed"}
	var runners []string
	for _, top := range []string{"cmd", "internal", "pkg"} {
		err := fs.WalkDir(root, top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || slices.Contains(forTests, path.Dir(name)) {
				return err
			}
			for _, word := range wordsOf(t, "../../"+name) {
				if shellName.MatchString(word) {
					t.Errorf("%s names a shell: %s", name, word)
				}
				if programRunner.MatchString(word) {
					runners = append(runners, name)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"pkg/mounter/tools.go"}; !slices.Equal(slices.Compact(runners), want) {
		t.Errorf("%v can run programs, want only %v", runners, want)
	}
}

// wordsOf lists a Go file's literals, with their quotes, and its qualified names.
func wordsOf(t *testing.T, name string) (words []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.BasicLit:
			words = append(words, node.Value)
		case *ast.SelectorExpr:
			if qualifier, ok := node.X.(*ast.Ident); ok {
				words = append(words, qualifier.Name+"."+node.Sel.Name)
			}
		}
	}
	return words
}
