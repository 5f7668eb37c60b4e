package move

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// checkSource returns an error, with what was probably meant, only if the source is known not to exist.
func checkSource(ctx context.Context, c *plugin.Cluster, source v1alpha1.MoveSource) error {
	names, err := namesOf(ctx, c, source.Kind)
	if err != nil || slices.Contains(names, source.Name) {
		return nil //nolint:nilerr // A move needs no right to read its source, and the manager checks it too.
	}
	missing := fmt.Errorf("namespace %s has no %s %s", c.Namespace, source.Kind, source.Name)
	var nearest string
	for _, k := range kinds() {
		if k.MoveSourceKind == source.Kind {
			if name := suggest.Nearest(source.Name, names); name != "" {
				nearest = k.usual() + "/" + name
			}
		} else if others, _ := namesOf(ctx, c, k.MoveSourceKind); slices.Contains(others, source.Name) {
			return fmt.Errorf("%w: did you mean %s/%s?", missing, k.usual(), source.Name)
		}
	}
	if nearest != "" {
		return fmt.Errorf("%w: did you mean %s?", missing, nearest)
	}
	return missing
}

func namesOf(ctx context.Context, c *plugin.Cluster, kind v1alpha1.MoveSourceKind) (names []string, err error) {
	var list runtime.Object
	switch all := (metav1.ListOptions{}); kind {
	case v1alpha1.MoveStatefulSet:
		list, err = c.Kube.AppsV1().StatefulSets(c.Namespace).List(ctx, all)
	case v1alpha1.MoveDeployment:
		list, err = c.Kube.AppsV1().Deployments(c.Namespace).List(ctx, all)
	case v1alpha1.MovePod:
		list, err = c.Kube.CoreV1().Pods(c.Namespace).List(ctx, all)
	case v1alpha1.MovePVC:
		list, err = c.Kube.CoreV1().PersistentVolumeClaims(c.Namespace).List(ctx, all)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		name, err := meta.NewAccessor().Name(item)
		names = append(names, name)
		return err
	})
	return names, err
}
