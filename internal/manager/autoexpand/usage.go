package autoexpand

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zonal-csi/zonal/internal/usage"
)

const (
	usageTimeout = 5 * time.Second
	// nodesAtOnce is enough for the dead nodes of a whole zone not to delay the others for long.
	nodesAtOnce    = 100
	maxReportBytes = 1 << 20
)

// usageClient uses no proxy, since it calls pods. An idle connection to each node would cost more memory than the PVCs do.
var usageClient = &http.Client{
	Timeout: usageTimeout, Transport: &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// nodeReport is what a node plugin has said in this pass. Nothing older is ever acted on.
type nodeReport struct {
	usage.Report

	at  time.Time
	err error
}

// readNodes fills in the report of each node.
func (c *controller) readNodes(ctx context.Context, reports map[string]*nodeReport, urls map[string]string) {
	var reads errgroup.Group
	reads.SetLimit(nodesAtOnce)
	for node, report := range reports {
		reads.Go(func() error {
			if report.Report, report.err = c.readUsage(ctx, urls[node]); report.err != nil {
				report.err = fmt.Errorf("node %s: %w", node, report.err)
			}
			report.at = c.now()
			return nil
		})
	}
	_ = reads.Wait() // No read returns an error.
}

func fetchUsage(ctx context.Context, url string) (report usage.Report, err error) {
	if url == "" {
		return report, errors.New("no node plugin with the port " + usage.PortName + " is running")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return report, err
	}
	response, err := usageClient.Do(request)
	if err != nil {
		return report, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return report, fmt.Errorf("%s answers %s", url, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReportBytes)).Decode(&report); err != nil {
		return usage.Report{}, fmt.Errorf("reading %s: %w", url, err)
	}
	return report, nil
}
