package doctor

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// inWords joins items as "a, b and c", and shortens a long list.
func inWords(items []string) string {
	const maxItems = 5
	switch n := len(items); {
	case n == 0:
		return "none"
	case n == 1:
		return items[0]
	case n > maxItems:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxItems], ", "), n-maxItems)
	default:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
}

// named gives "pod a" or "pods a and b".
func named[T metav1.Object](noun string, objects []T) string {
	var names []string
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return listed(noun, names)
}

func listed(noun string, names []string) string {
	if len(names) > 1 {
		noun = plural(noun)
	}
	return noun + " " + inWords(names)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun = plural(noun)
	}
	return fmt.Sprint(n, " ", noun)
}

func plural(noun string) string {
	if stem, found := strings.CutSuffix(noun, "cy"); found {
		return stem + "cies"
	}
	if strings.HasSuffix(noun, "s") {
		return noun + "es"
	}
	return noun + "s"
}

func inBytes(n int64) string {
	if n < 1<<30 {
		return fmt.Sprint(n>>20, " MiB")
	}
	return fmt.Sprintf("%.1f GiB", float64(n)/(1<<30))
}

func about(kind string, object metav1.Object) Object {
	return Object{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}
