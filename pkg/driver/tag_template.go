package driver

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template/parse"

	// This is text/template without method calls, for which the linker would keep every exported method of the program.
	template "github.com/DataDog/datadog-agent/pkg/template/text"
)

// A template cannot loop, so each of its calls runs at most once. These limit what the calls can do.
const (
	// maxTemplateBytes limits a template, and each text that one makes on the way to its result.
	maxTemplateBytes = 4096
	// maxTemplateWork limits the bytes that go into and come out of all of one template's calls.
	maxTemplateWork = 64 << 10
	// maxVerbs limits a printf, whose verbs can each print the same long argument.
	maxVerbs = 32
	// maxVerbWidth is the largest number that wideVerb lets through.
	maxVerbWidth = 999
	// maxTemplateErrorBytes limits the library's messages, which quote the template.
	maxTemplateErrorBytes = 400
)

var (
	errTooLong     = fmt.Errorf("the text grows too long: the limit is %d bytes", maxTemplateBytes)
	errTooMuchWork = fmt.Errorf("the template's functions handle too much text: the limit is %d bytes in all", maxTemplateWork)
	// wideVerb finds a printf verb that would pad to thousands of characters, or to any number.
	wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\d{4}|\*)`)
)

// templateRunner returns a function that runs a tag's template with names as its data.
func templateRunner[Names pvcNames | snapshotNames | groupNames](names Names) func(string) (string, error) {
	return func(text string) (string, error) {
		parsed, err := parseTemplate(text)
		if err != nil {
			return "", err
		}
		var out boundedText
		if err := parsed.Execute(&out, names); err != nil {
			return "", errors.New(truncateMiddle(err.Error(), maxTemplateErrorBytes))
		}
		return string(out), nil
	}
}

// parseTemplate returns a template that is good for one run, since its functions keep count of their work.
func parseTemplate(text string) (*template.Template, error) {
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("the template has %d bytes, and the limit is %d", len(text), maxTemplateBytes)
	}
	parsed, err := template.New("value").Funcs(new(templateWork).functions()).Parse(text)
	switch {
	case err != nil:
		return nil, errors.New(truncateMiddle(err.Error(), maxTemplateErrorBytes))
	case len(parsed.Templates()) > 1 || canLoop(parsed.Root):
		return nil, errors.New("range, template, define and block are not allowed, since they could run without end")
	}
	return parsed, nil
}

func canLoop(list *parse.ListNode) bool {
	if list == nil {
		return false
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.RangeNode, *parse.TemplateNode:
			return true
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		if canLoop(branch.List) || canLoop(branch.ElseList) {
			return true
		}
	}
	return false
}

// templateWork counts the bytes that one run's functions have handled.
type templateWork int

// functions take their subject last, for pipes. Some replace the package's own.
func (w *templateWork) functions() template.FuncMap {
	functions := template.FuncMap{
		"field": func(delimiter string, position int, text string) (string, error) {
			if err := w.charge(text); err != nil {
				return "", err
			}
			return field(delimiter, position, text)
		},
		"substring": substring, // It copies nothing.
		"contains":  func(part, text string) (bool, error) { return strings.Contains(text, part), w.charge(text) },
		"index":     func(part, text string) (int, error) { return strings.Index(text, part), w.charge(text) },
		"lastIndex": func(part, text string) (int, error) { return strings.LastIndex(text, part), w.charge(text) },
		"toUpper": func(text string) (string, error) {
			return w.produce(func() string { return strings.ToUpper(text) }, text)
		},
		"toLower": func(text string) (string, error) {
			return w.produce(func() string { return strings.ToLower(text) }, text)
		},
		"print": func(args ...any) (string, error) {
			return w.produce(func() string { return fmt.Sprint(args...) }, args...)
		},
		"println": func(args ...any) (string, error) {
			return w.produce(func() string { return fmt.Sprintln(args...) }, args...)
		},
		"printf": w.printf,
	}
	for _, name := range []string{"html", "js", "call", "urlquery"} {
		functions[name] = func(...any) (string, error) { return "", errors.New("this function is not allowed") }
	}
	return functions
}

func (w *templateWork) charge(values ...any) error {
	for _, value := range values {
		text, isText := value.(string)
		if !isText {
			text = fmt.Sprint(value)
		}
		if *w += templateWork(len(text)); *w > maxTemplateWork {
			return errTooMuchWork
		}
	}
	return nil
}

// produce charges for the arguments first, so that a long text is rejected before it is built.
func (w *templateWork) produce(text func() string, args ...any) (string, error) {
	if err := w.charge(args...); err != nil {
		return "", err
	}
	made := text()
	if len(made) > maxTemplateBytes {
		return "", errTooLong
	}
	return made, w.charge(made)
}

func (w *templateWork) printf(format string, args ...any) (string, error) {
	switch {
	case wideVerb.MatchString(format):
		return "", fmt.Errorf("the text grows too long: the limit on a width or precision is %d, written in digits", maxVerbWidth)
	case strings.Count(format, "%") > maxVerbs:
		return "", fmt.Errorf("the format has too many verbs: the limit is %d", maxVerbs)
	}
	return w.produce(func() string { return fmt.Sprintf(format, args...) }, append([]any{format}, args...)...)
}

func field(delimiter string, position int, text string) (string, error) {
	fields := strings.Split(text, delimiter)
	if position < 0 || position >= len(fields) {
		return "", fmt.Errorf("%.64q has fields 0 to %d, and no field %d", text, len(fields)-1, position)
	}
	return fields[position], nil
}

// substring treats a negative start or end, or an end past the last byte, as open-ended.
func substring(start, end int, text string) (string, error) {
	if end < 0 || end > len(text) {
		end = len(text)
	}
	if start = max(start, 0); start > end {
		return "", fmt.Errorf("%.64q has nothing from %d to %d", text, start, end)
	}
	return text[start:end], nil
}

type boundedText []byte

func (b *boundedText) Write(data []byte) (int, error) {
	if len(*b)+len(data) > maxTemplateBytes {
		return 0, errTooLong
	}
	*b = append(*b, data...)
	return len(data), nil
}
