package move

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// volumeMoveKind stands for an existing VolumeMove, in place of a source.
const volumeMoveKind v1alpha1.MoveSourceKind = "VolumeMove"

// maxOrdinals is the CRD's limit.
const maxOrdinals = 1000

// A kind is what the command can name.
type kind struct {
	v1alpha1.MoveSourceKind
	short string
	api   schema.GroupVersion
}

func kinds() []kind {
	return []kind{
		{v1alpha1.MoveStatefulSet, "sts", appsv1.SchemeGroupVersion},
		{v1alpha1.MoveDeployment, "deploy", appsv1.SchemeGroupVersion},
		{v1alpha1.MovePod, "po", corev1.SchemeGroupVersion},
		{v1alpha1.MovePVC, "pvc", corev1.SchemeGroupVersion},
		{volumeMoveKind, "volumemove", v1alpha1.GroupVersion()},
	}
}

func (k kind) singular() string { return strings.ToLower(string(k.MoveSourceKind)) }

// usual is the spelling that messages use.
func (k kind) usual() string {
	if k.MoveSourceKind == v1alpha1.MovePod {
		return k.singular()
	}
	return k.short
}

func parseKind(typed string) (kind, error) {
	word, group, _ := strings.Cut(strings.ToLower(strings.TrimSpace(typed)), ".")
	var names []string
	for _, k := range kinds() {
		// Another group's StatefulSet, such as OpenKruise's, is another kind.
		if slices.Contains([]string{k.short, k.singular(), k.singular() + "s"}, word) &&
			slices.Contains([]string{"", k.api.Group, k.api.Version + "." + k.api.Group}, group) {
			return k, nil
		}
		names = append(names, k.singular())
	}
	return kind{}, fmt.Errorf("cannot move a %q%s. For another kind, name its pod or PVC, and give a namespace with -n", typed, suggest.Choices(typed, names))
}

// parseTarget takes what kubectl takes: KIND/NAME or KIND NAME. A bare name is a PVC's.
func parseTarget(args []string) (v1alpha1.MoveSource, error) {
	word, name, hasKind := strings.Cut(strings.Join(args, "/"), "/")
	if !hasKind {
		word, name = "pvc", word
	}
	if name = strings.TrimSpace(name); name == "" || strings.Contains(name, "/") {
		return v1alpha1.MoveSource{}, fmt.Errorf("cannot move %q: give one PVC or KIND/NAME, and its namespace with -n", strings.Join(args, " "))
	}
	k, err := parseKind(word)
	return v1alpha1.MoveSource{Kind: k.MoveSourceKind, Name: name}, err
}

// complete offers PVCs or, once a kind is typed, the objects of that kind.
func complete(env *plugin.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		word, _, hasKind := strings.Cut(typed, "/")
		if !hasKind || len(args) > 0 {
			return env.CompletePVCs(cmd, args, typed)
		}
		k, kindErr := parseKind(word)
		cluster, err := env.Connect()
		if kindErr != nil || err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		if list, err := cluster.Dynamic.Resource(k.api.WithResource(k.singular()+"s")).Namespace(cluster.Namespace).List(cmd.Context(), metav1.ListOptions{}); err == nil {
			for _, object := range list.Items {
				names = append(names, word+"/"+object.GetName())
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// appendOrdinals takes numbers and ranges, as in 4,0-2. Their order is the one in which the replicas move.
func appendOrdinals(ordinals []int32, text string) ([]int32, error) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseInt(strings.TrimSpace(from), 10, 32)
		last, lastErr := strconv.ParseInt(strings.TrimSpace(to), 10, 32)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%q is not an ordinal or a range: write them as in 0,2-4", part)
		}
		if int64(len(ordinals))+last-first >= maxOrdinals {
			return nil, fmt.Errorf("a move takes at most %d ordinals", maxOrdinals)
		}
		for n := first; n <= last; n++ {
			if !slices.Contains(ordinals, int32(n)) {
				ordinals = append(ordinals, int32(n))
			}
		}
	}
	return ordinals, nil
}

func sortedSet(ordinals []int32) []int32 {
	return slices.Compact(slices.Sorted(slices.Values(ordinals)))
}
