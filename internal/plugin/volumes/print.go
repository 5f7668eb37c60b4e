package volumes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
)

func (o options) print(env *plugin.Env, rows []row) error {
	if o.output.Structured() {
		return plugin.Print(env.Out, o.output, struct {
			Items []row `json:"items"`
		}{rows})
	}
	if len(rows) == 0 {
		_, err := fmt.Fprintln(env.ErrOut, "No volumes found.")
		return err
	}
	// A new column goes at the end, since scripts count them.
	header := strings.Fields("NAMESPACE CLAIM STATUS VOLUME ZONE BACKEND TYPE SIZE NODE HEALTH IOPS THROUGHPUT ENCRYPTED PV PROBLEM USED IUSED POLICY MOVE")
	wide := o.output == plugin.Wide
	hidden := map[string]bool{
		"NAMESPACE": !o.allNamespaces && !o.orphans,
		"USED":      o.orphans,
		"POLICY":    !slices.ContainsFunc(rows, func(r row) bool { return r.Policy != nil }),
		"MOVE":      !slices.ContainsFunc(rows, func(r row) bool { return r.Move != nil }),
		"IOPS":      !wide, "THROUGHPUT": !wide, "ENCRYPTED": !wide, "IUSED": !wide || o.orphans, "PV": !wide, "PROBLEM": !wide,
	}
	var lines [][]string
	for _, r := range rows {
		v, encrypted := cmp.Or(r.Volume, &inventory.Volume{}), ""
		if v.Zone != "" {
			encrypted = strconv.FormatBool(v.Encrypted)
		}
		status, move := r.Status, ""
		if r.Move != nil {
			status, move = string(r.Move.State), r.Move.String()
		}
		lines = append(lines, []string{
			r.pvc().Namespace, r.pvc().Name, status, v.Handle, r.Zone, v.Backend, v.Type, cmp.Or(amount(v.SizeGiB, "Gi"), r.Capacity),
			strings.Join(r.Nodes, ","), string(v.Health), amount(v.IOPS, ""), amount(v.Throughput, "MiB/s"), encrypted, r.PersistentVolume, v.Problem,
			r.used(), r.inodesUsed(), r.Policy.String(), move,
		})
	}
	return plugin.PrintTable(env.Out, header, hidden, lines)
}

// String says where a volume is going, or for how long it is kept.
func (m *moveState) String() string {
	switch {
	case m.State == deleting:
		return ""
	case m.State != kept && m.StorageClass != "":
		return "to " + m.ToZone + ", class " + m.StorageClass
	case m.State != kept:
		return "to " + m.ToZone
	case m.unfinished:
		return "not finished"
	case m.Overdue && m.KeptBecause != "":
		return "overdue: " + string(m.KeptBecause)
	case m.Overdue:
		return "overdue since " + m.KeepUntil.UTC().Format(time.RFC3339)
	case m.KeptBecause != "":
		return "not expiring: " + string(m.KeptBecause)
	case m.KeepUntil == nil:
		return "until --drop-old"
	}
	return "until " + m.KeepUntil.UTC().Format(time.RFC3339)
}

func amount(value int32, unit string) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprint(value, unit)
}
