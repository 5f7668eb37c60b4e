package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A footprint is the resources that an idle process uses.
type footprint struct{ goroutines, descriptors, heapMiB, residentMiB, collections float64 }

func (f footprint) String() string {
	return fmt.Sprintf("%.0f goroutines, %.0f descriptors, a heap of %.1f MiB, %.1f MiB resident", f.goroutines, f.descriptors, f.heapMiB, f.residentMiB)
}

// A footprintLog holds the footprints, after each round, of the controller and the node plugin that are never killed.
type footprintLog struct{ controller, node []footprint }

func (r *footprintLog) measure(ctx context.Context, f *fleet) error {
	f.aws.dropConnections() // Idle ones come and go with the load, and each has two goroutines.
	pause(ctx, time.Second)
	controller, noController := footprintOf(ctx, f.controllers[0])
	node, noNode := footprintOf(ctx, f.nodes[0])
	r.controller, r.node = append(r.controller, controller), append(r.node, node)
	return errors.Join(noController, noNode)
}

func (r *footprintLog) latest() string {
	return fmt.Sprintf("the controller has %s; the node plugin %s", r.controller[len(r.controller)-1], r.node[len(r.node)-1])
}

const (
	// cacheMiB allows for the caches and buffers that the first round did not fill.
	cacheMiB = 4
	// recordBytes allows, for each operation, for the controller's records, which outlast a run.
	recordBytes = 48
)

// checkFlat compares the last round with the first. One leak for each thousand operations would show.
func (r *footprintLog) checkFlat(operations int) error {
	return errors.Join(checkGrowth(r.controller, cacheMiB+float64(operations*recordBytes)/(1<<20)), checkGrowth(r.node, cacheMiB))
}

func checkGrowth(log []footprint, heapMiB float64) error {
	first, last := log[0], log[len(log)-1]
	return flat.unless(last.goroutines <= first.goroutines+10 && last.descriptors <= first.descriptors+10 && last.heapMiB <= first.heapMiB+heapMiB,
		"a process went from %s to %s", first, last)
}

// footprintOf scrapes until that has caused a garbage collection. The heap would otherwise include garbage of up to half its size.
func footprintOf(ctx context.Context, p *replica) (footprint, error) {
	first, err := scrape(ctx, p)
	latest := first
	for err == nil && latest.collections == first.collections {
		latest, err = scrape(ctx, p)
	}
	if err != nil {
		return latest, err
	}
	return scrape(ctx, p) // That one may have read the heap just before the collection ended.
}

func scrape(ctx context.Context, p *replica) (f footprint, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.metrics+"/metrics", nil)
	if err != nil {
		return f, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return f, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	gauge := func(name string) float64 {
		_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, unread := strconv.ParseFloat(text, 64)
		err = errors.Join(err, unread)
		return value
	}
	f = footprint{
		goroutines: gauge("go_goroutines"), descriptors: gauge("process_open_fds"), collections: gauge("go_gc_duration_seconds_count"),
		heapMiB: gauge("go_memstats_heap_alloc_bytes") / (1 << 20), residentMiB: gauge("process_resident_memory_bytes") / (1 << 20),
	}
	return f, err
}
