package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/zonal-csi/zonal/internal/plugin"
)

// Command returns `kubectl zonal doctor`.
func Command(env *plugin.Env) *cobra.Command {
	var (
		output        plugin.Output
		allNamespaces bool
	)
	cmd := &cobra.Command{
		Use:   "doctor [NAME | pvc/NAME | pod/NAME | volumemove/NAME]",
		Short: "Say why a volume is pending, stuck or full, and what to do",
		Long: "Say why a PVC or a pod is pending, stuck or full, and what to do. With no argument, check the installation\n" +
			"and the namespace's PVCs, pods and moves, and look for waste. It only reads, and exits with 1 if it finds a fault.",
		Example:           "  kubectl zonal doctor -A\n  kubectl zonal doctor pod/db-0 -n shop\n  kubectl zonal doctor pvc/data -o json",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: complete(env),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := parseTarget(args)
			if err != nil {
				return err
			}
			cluster, err := env.Connect()
			if err != nil {
				return err
			}
			d := doctor{
				kube: cluster.Kube, dynamic: cluster.Dynamic, cloud: cluster.Inventory, usage: cluster.Usage,
				driver: cluster.DriverName, namespace: cluster.Namespace, now: time.Now(),
			}
			if allNamespaces {
				d.namespace = metav1.NamespaceAll
			}
			report, err := d.examine(cmd.Context(), t)
			if err != nil {
				return err
			}
			if output.Structured() {
				err = plugin.Print(env.Out, output, report)
			} else {
				err = printText(env.Out, report)
			}
			if faults := report.count(Fault); err == nil && faults > 0 {
				return errors.New("found " + counted(faults, "fault"))
			}
			return err
		},
	}
	output.AddFlag(cmd)
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "examine the PVCs and pods of every namespace")
	return cmd
}

type doctor struct {
	kube              kubernetes.Interface
	dynamic           dynamic.Interface
	cloud             plugin.AskCloud
	usage             askNodes
	driver, namespace string
	now               time.Time
}

func (d doctor) examine(ctx context.Context, t target) (Report, error) {
	s, err := d.read(ctx, t.name == "")
	if err != nil {
		return Report{}, err
	}
	sub := s.everything(d.namespace)
	if t.name != "" {
		if sub, err = s.find(t, d.namespace); err != nil {
			return Report{}, err
		}
	}
	// At once, so that a dead node that has both a controller and a volume is waited for only once.
	usages, attached := make(chan plugin.Usages, 1), s.mountedVolumes(sub)
	go func() { usages <- d.usage(ctx, attached) }()
	findings, skipped := s.checkCloud(ctx, d.cloud, sub)
	if s.usages = <-usages; s.usages.Unknown() != "" {
		skipped = append(skipped, s.usages.Unknown())
	}
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	return Report{Checked: sub.description, Findings: ordered(append(findings, s.check(sub)...)), Skipped: slices.Concat(s.skipped, skipped)}, nil
}

// complete offers the namespace's PVCs and pods, each with its kind once a kind is typed.
func complete(env *plugin.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		cluster, err := env.Connect()
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		offer := func(kind, name string) {
			if strings.Contains(typed, "/") {
				name = kind + "/" + name
			}
			if strings.HasPrefix(name, typed) {
				names = append(names, name)
			}
		}
		pvcs, _ := env.CompletePVCs(cmd, nil, "")
		for _, pvc := range pvcs {
			offer("pvc", pvc)
		}
		if pods, err := cluster.Kube.CoreV1().Pods(cluster.Namespace).List(cmd.Context(), metav1.ListOptions{}); err == nil {
			for _, pod := range pods.Items {
				if len(pvcNames(&pod)) > 0 {
					offer("pod", pod.Name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
