package kube

import "context"

// listAll visits every object of a cluster-scoped resource of the core API, a page at a time.
func listAll[T any](ctx context.Context, c *Client, resource string, visit func(*T)) (resourceVersion string, _ error) {
	for next := ""; ; {
		var page struct {
			Metadata struct{ Continue, ResourceVersion string }
			Items    []T
		}
		if err := call(ctx, c.api.Get().AbsPath(coreAPI).Resource(resource).Param("limit", "500").Param("continue", next), &page); err != nil {
			return "", err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if next = page.Metadata.Continue; next == "" {
			return page.Metadata.ResourceVersion, nil
		}
	}
}
