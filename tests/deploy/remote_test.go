package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// The guide's URLs become paths, so that the test needs no git repository.
func TestTheGuidesKustomizationOfGitURLsLeavesNothingToEdit(t *testing.T) {
	guide := testutil.ReadFile(t, "../../docs/guides/install.md")
	example := regexp.MustCompile("(?s)### From a git URL.*?```yaml\n(.*?)```").FindStringSubmatch(guide)
	if example == nil {
		t.Fatal("the guide has no such example")
	}
	dir := kustomization(t, "base", nil)
	local := regexp.MustCompile(`https://\S+//deploy/kubernetes/(\S+)\?ref=\S+`).ReplaceAllString(example[1], "zonal/$1")
	testutil.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(local), 0o600))
	documents, err := kustomize(dir)
	testutil.NoError(t, err)
	checkSound(t, parse(t, documents))
	for line := range strings.Lines(string(documents)) {
		if strings.Contains(line, "EDIT_ME") || strings.Contains(line, "localhost/") {
			t.Errorf("it leaves %s", line)
		}
	}
}
