package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// excuses gives the reason why no check provokes a code or message that the driver matches.
func excuses() map[string][]string {
	return map[string][]string{
		"A check accepts it in place of the code that the simulator gives": {
			"InvalidVolumeID.ZoneMismatch", "InvalidAvailabilityZone", "InvalidNextToken", "ConcurrentSnapshotLimitExceeded", "VolumeModificationRateExceeded",
			"InvalidParameter", "InvalidCharacter", "InvalidRequest", "ValidationError", "UnknownParameter",
			"Unsupported", "UnsupportedOperation", "VolumeIOPSLimit", "InvalidTagKey.Malformed",
			"CustomerKeyHasBeenRevoked", "InvalidKMSKey.Id", "InvalidKMSKey.InvalidState", "KMSKeyNotAccessibleFault", "INVALID_CUSTOMER_KEY",
			"InvalidState", "IncorrectInstanceState", "InvalidSecurity.RequestHasExpired",
		},
		"A check requires it only where AWS answers otherwise than the simulator": {
			`(?i)\b(is|already) locked\b`, `(?i)\balready (enabled|enabling|optimizing)\b`, "AttachmentLimitExceeded", "ConcurrentTagAccess",
		},
		"It needs a quota or limit to be used up, which costs money or hinders the account's other users": {
			"VolumeLimitExceeded", "MaxIOPSLimitExceeded", "VolumeModificationSizeLimitExceeded", "ResourceLimitExceeded", "SnapshotLimitExceeded",
			"PendingSnapshotLimitExceeded", "ServiceQuotaExceededException",
		},
		"Only AWS can cause it": {
			"InternalError", "InternalFailure", "ServerInternal", "Unavailable", "ServiceUnavailable", "InsufficientVolumeCapacity", "ZoneNotAvailable",
		},
		"It needs a restricted account, or a policy of an organization": {
			"Blocked", "PendingVerification", "AccountDisabled", "OptInRequired", "TagPolicyViolation",
		},
		"The shortest session lasts 15 minutes, which is longer than a run": {"ExpiredToken", "ExpiredTokenException"},
		"It needs a zone or an instance type that lacks a feature": {
			"VolumeTypeNotAvailableInZone", "VolumeTypeNotAvailableInRegion", "EncryptedVolumesNotSupported",
		},
		"It needs a SageMaker HyperPod cluster, and a run makes none":             {"ResourceNotFound", `Ec2ErrCode: *(\w+(?:\.\w+)*)`},
		"It needs a backup vault and a service role, and a run makes no role":     {"AWS Backup"},
		"AWS lists the code, and names no request of the driver's that causes it": {"UnsupportedOperationException"},
	}
}

func everyMatchIsCovered(t *testing.T, results []result) {
	t.Helper()
	seen, excused := map[string]bool{}, slices.Concat(slices.Collect(maps.Values(excuses()))...)
	for _, r := range results {
		for _, match := range slices.Concat(r.codes, r.wordings) {
			seen[match] = true
		}
	}
	matched := matchedBy(t, "../../pkg/cloud/ebs/*.go", "../../pkg/cloud/ebs/internal/*/*.go", "../../pkg/cloud/metadata/*.go")
	for _, match := range matched {
		if !seen[match] && !slices.Contains(excused, match) {
			t.Errorf("the driver matches %q: add a check that provokes it, or a reason to excuses()", match)
		}
	}
	for _, match := range excused {
		if seen[match] || !slices.Contains(matched, match) {
			t.Errorf("%q needs no excuse: a check provokes it, or the driver does not match it", match)
		}
	}
	t.Logf("the driver matches %d codes and messages, of which %d are excused", len(matched), len(excused))
}

var (
	aboutCode    = regexp.MustCompile(`(?i)\bcode$|hasCode$|ErrorCode\(\)$|StatusCode\(\)$`)
	aboutMessage = regexp.MustCompile(`\b[mM]essage$|ErrorMessage\(\)$`)
	codeConstant = regexp.MustCompile(`^[cC]ode[A-Z]`)
	codeShape    = regexp.MustCompile(`^[A-Z][\w.]+$`)
	sdkReason    = regexp.MustCompile(`^\w+ExceptionReason(\w+)$`)
	wordStart    = regexp.MustCompile(`\B[A-Z]`)
)

// matches collects what source code compares with an error's code, reason, status or message.
type matches struct {
	found []string
	// declared has the text of each constant and regular expression, and used the names that met a message.
	declared map[string]string
	used     []string
}

func matchedBy(t *testing.T, globs ...string) []string {
	t.Helper()
	m := &matches{declared: map[string]string{}}
	for _, glob := range globs {
		paths, err := filepath.Glob(glob)
		testutil.NoError(t, err)
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			testutil.NoError(t, err)
			ast.Inspect(file, m.visit)
		}
	}
	for _, name := range m.used {
		if text, known := m.declared[name]; known {
			m.found = append(m.found, text)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(m.found)))
}

func (m *matches) visit(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.ValueSpec:
		for i, value := range n.Values {
			if texts := literals(value); len(texts) == 1 {
				m.declared[n.Names[i].Name] = texts[0]
			}
			if codeConstant.MatchString(n.Names[i].Name) {
				m.codesIn(value)
			}
		}
	case *ast.SwitchStmt:
		if n.Tag != nil && aboutCode.MatchString(types.ExprString(n.Tag)) {
			for _, clause := range n.Body.List {
				m.codesIn(clause.(*ast.CaseClause).List...)
			}
		}
	case *ast.BinaryExpr:
		if (n.Op == token.EQL || n.Op == token.NEQ) && aboutCode.MatchString(types.ExprString(n.X)) {
			m.codesIn(n.Y)
		}
	case *ast.CallExpr:
		m.visitCall(n)
	case *ast.SelectorExpr:
		if reason := sdkReason.FindStringSubmatch(n.Sel.Name); reason != nil {
			m.found = append(m.found, strings.ToUpper(wordStart.ReplaceAllString(reason[1], "_$0")))
		}
	}
	return true
}

func (m *matches) visitCall(call *ast.CallExpr) {
	function := types.ExprString(call.Fun)
	receiver, method, _ := strings.Cut(function, ".")
	switch {
	case aboutCode.MatchString(function):
		m.codesIn(call.Args...)
	case len(call.Args) == 0 || !aboutMessage.MatchString(types.ExprString(call.Args[0])):
	case receiver != "strings":
		m.used = append(m.used, receiver)
	case method == "Contains" || strings.HasPrefix(method, "Has") || strings.HasPrefix(method, "Cut"):
		m.found, m.used = append(m.found, literals(call.Args[1])...), append(m.used, types.ExprString(call.Args[1]))
	}
}

func (m *matches) codesIn(expressions ...ast.Expr) {
	for _, e := range expressions {
		if status, isStatus := strings.CutPrefix(types.ExprString(e), "http."); isStatus {
			m.found = append(m.found, status)
		}
		m.found = append(m.found, slices.DeleteFunc(literals(e), func(text string) bool { return !codeShape.MatchString(text) })...)
		m.used = append(m.used, types.ExprString(e))
	}
}

func literals(e ast.Expr) (texts []string) {
	for node := range ast.Preorder(e) {
		if literal, is := node.(*ast.BasicLit); is && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // It has been parsed.
			texts = append(texts, text)
		}
	}
	return texts
}

func TestEveryWayToMatchAnErrorIsFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "driver.go")
	testutil.NoError(t, os.WriteFile(path, []byte(`package ebs
		const codeA, other = "A.Constant", "Named"
		var wording = regexp.MustCompile("a pattern")
		func f() {
			switch e.code { case "InCase": advice = "Advice" }
			_ = e.hasCode("InCall", other) || answer.ErrorCode() == "Compared" || r.HTTPStatusCode() == http.StatusGone
			_ = strings.Contains(e.message, "a phrase") || wording.MatchString(e.message) || reason == types.ValidationExceptionReasonSomeReason
		}`), 0o600))
	want := []string{"A.Constant", "Compared", "InCall", "InCase", "Named", "SOME_REASON", "StatusGone", "a pattern", "a phrase"}
	if got := matchedBy(t, path); !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestTheManualListsEveryCheck(t *testing.T) {
	page, err := os.ReadFile("../../docs/guides/check-assumptions-on-aws.md")
	testutil.NoError(t, err)
	for _, c := range allChecks() {
		if row := "| `" + c.name + "` | " + c.assumption + " |"; !strings.Contains(string(page), row) {
			t.Errorf("docs/guides/check-assumptions-on-aws.md lacks the row\n%s", row)
		}
	}
}
