package sim

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf16"
)

// Policy is an IAM identity policy.
type Policy struct{ statements []statement }

// statement is one Allow or Deny.
type statement struct {
	deny               bool
	actions, resources selector
	conditions         []condition
}

// selector is an Action or Resource element, or with inverse set its Not form.
type selector struct {
	patterns []string
	inverse  bool
}

type statementJSON struct {
	Sid, Effect                              string
	Action, NotAction, Resource, NotResource oneOrMany[string]
	Condition                                map[string]map[string]oneOrMany[scalar]
}

var actionPattern = regexp.MustCompile(`^(\*|[A-Za-z0-9-]+:[A-Za-z0-9*?]+)$`)

// ReadPolicy reads policy documents from files, and combines them as if they were attached to one role.
func ReadPolicy(paths ...string) (*Policy, error) {
	combined := &Policy{}
	for _, path := range paths {
		document, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		policy, err := ParsePolicy(document)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		combined.statements = append(combined.statements, policy.statements...)
	}
	return combined, nil
}

// ParsePolicy reads a policy document. Whatever it could not enforce is an error, since a rule
// that is skipped would let a test pass for the wrong reason.
func ParsePolicy(document []byte) (*Policy, error) {
	document = asUTF8(document)
	var parsed struct {
		Version, ID string
		Statement   oneOrMany[statementJSON]
	}
	err := decodeStrictly(document, &parsed)
	if err == nil {
		err = checkKeysAreUnique(json.NewDecoder(bytes.NewReader(document)))
	}
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(document[:min(int(syntax.Offset), len(document))], []byte("\n")), err)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the policy is empty")
	case err != nil:
		return nil, fmt.Errorf("not an IAM policy in JSON: %w", err)
	case parsed.Version != "2012-10-17":
		return nil, fmt.Errorf(`the policy's Version is %q, and must be "2012-10-17"`, parsed.Version)
	case len(parsed.Statement) == 0:
		return nil, errors.New("the policy has no Statement")
	}
	policy := &Policy{}
	for i, raw := range parsed.Statement {
		s, err := raw.parse()
		if err != nil {
			return nil, fmt.Errorf("statement %s: %w", strings.TrimSpace(fmt.Sprintf("%d %s", i+1, raw.Sid)), err)
		}
		policy.statements = append(policy.statements, s)
	}
	return policy, nil
}

func (raw statementJSON) parse() (s statement, err error) {
	if raw.Effect != "Allow" && raw.Effect != "Deny" {
		return s, fmt.Errorf(`its Effect is %q, and must be "Allow" or "Deny"`, raw.Effect)
	}
	s.deny = raw.Effect == "Deny"
	if s.actions, err = selectorOf("Action", raw.Action, raw.NotAction); err != nil {
		return s, err
	}
	for i, action := range s.actions.patterns {
		if !actionPattern.MatchString(action) {
			return s, fmt.Errorf("%q is not an action such as ec2:CreateVolume", action)
		}
		s.actions.patterns[i] = strings.ToLower(action) // Actions ignore case, and ARNs do not.
	}
	if s.resources, err = selectorOf("Resource", raw.Resource, raw.NotResource); err != nil {
		return s, err
	}
	for _, resource := range s.resources.patterns {
		if resource != "*" && (!strings.HasPrefix(resource, "arn:") || strings.TrimSpace(resource) != resource || strings.Contains(resource, "${")) {
			return s, fmt.Errorf("the resource %q is neither * nor an ARN without variables", resource)
		}
	}
	s.conditions, err = parseConditions(raw.Condition)
	return s, err
}

func selectorOf(element string, listed, excepted []string) (selector, error) {
	switch {
	case (len(listed) == 0) == (len(excepted) == 0):
		return selector{}, fmt.Errorf("it needs exactly one of %s and Not%[1]s", element)
	case len(listed) == 0:
		return selector{patterns: excepted, inverse: true}, nil
	}
	return selector{patterns: listed}, nil
}

// oneOrMany is a list, which IAM lets one write without brackets if it has one item.
type oneOrMany[T any] []T

// UnmarshalJSON implements json.Unmarshaler.
func (list *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return decodeStrictly(data, (*[]T)(list))
}

// scalar is a condition's value. IAM takes true and 5 as it takes "true" and "5".
type scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(s))
	case '{', '[', 'n':
		return fmt.Errorf("the condition value %s is not a string, number or boolean", data)
	}
	*s = scalar(data)
	return nil
}

func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the document")
	}
	return nil
}

// checkKeysAreUnique reads one value. encoding/json would let a repeated key replace the first.
func checkKeysAreUnique(decoder *json.Decoder) error {
	opening, err := decoder.Token()
	if _, nested := opening.(json.Delim); err != nil || !nested {
		return err
	}
	for seen := map[json.Token]bool{}; decoder.More(); {
		if opening == json.Delim('{') {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			if seen[key] {
				return fmt.Errorf("the key %q appears twice in one object", key)
			}
			seen[key] = true
		}
		if err := checkKeysAreUnique(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// asUTF8 undoes what Windows tools do to a file: a byte order mark, and UTF-16.
func asUTF8(text []byte) []byte {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if rest, marked := bytes.CutPrefix(text, []byte(mark)); marked {
			units := make([]uint16, len(rest)/2)
			for i := range units {
				units[i] = order.Uint16(rest[2*i:])
			}
			return []byte(string(utf16.Decode(units)))
		}
	}
	return bytes.TrimPrefix(text, []byte("\uFEFF"))
}
