package report

import "fmt"

// measure is a row of the table, before it has figures.
type measure struct {
	title    string
	unit     string
	quantile quantile
	// figure, baseline and model are names of figures. The last two may be empty.
	figure, baseline, model string
	// against says what the baseline is.
	against string
	// target is the highest ratio to the baseline, or the highest value if there is no baseline. It may be nil.
	target *float64
}

var startShapes = []struct{ name, title string }{
	{"inline", "inline"}, {"ephemeral", "generic ephemeral"}, {"first", "StatefulSet, first start"}, {"restart", "StatefulSet, restart"},
}

func measures() []measure {
	var all []measure
	add := func(m ...measure) { all = append(all, m...) }
	drivers := func(title, name string, q quantile, times float64) measure {
		return measure{title, "s", q, name + "/" + Ours, name + "/" + Floor, name + "/" + Retry, "floor", &times}
	}
	atMost := func(title, name, unit string, limit float64) measure {
		return measure{title: title, unit: unit, quantile: most, figure: name, target: &limit}
	}
	ratio := func(title, unit, name, baseline, against string, times *float64) measure {
		return measure{title, unit, median, name, baseline, "", against, times}
	}
	growth := func(title, name, unit string, times *float64) measure {
		return ratio(title, unit, "scale/5000/"+name, "scale/500/"+name, "at 500", times)
	}

	for _, shape := range startShapes {
		add(drivers("Pod start, "+shape.title+": median", "start/"+shape.name, median, 1.05),
			drivers("Pod start, "+shape.title+": 95th percentile", "start/"+shape.name, p95, 1.2))
	}
	add(ratio("Pod start with a certificate", "s", "start/tls/"+Ours, "start/tls/"+Floor, "floor", new(1.15)),
		ratio("Pod start behind a shared load balancer", "s", "variant/shared", "variant/floor", "floor", new(1.05)),
		ratio("Pod start with the launcher", "s", "variant/launched", "variant/direct", "without", new(1.05)))
	for _, form := range []string{"inline", "claims"} {
		name := "start/failed-mounts/" + form + "/"
		add(measure{title: "Pods with a FailedMount, " + form, quantile: most, figure: name + Ours, model: name + Retry, target: new(0.0)})
	}
	for _, delay := range BalancerDelays {
		name := fmt.Sprintf("balancer/%d/", delay)
		add(measure{fmt.Sprintf("Start after a load balancer that takes %d s", delay), "s", median, name + Ours, "balancer/plain", name + Retry, "plain pod", new(1.5)})
	}
	overFloor, ownCPU := map[string]float64{"inline": 1.15, "ephemeral": 1.1}, map[string]*float64{"inline": new(4.0)}
	for _, shape := range startShapes[:2] {
		title, name := "100 pods at once, "+shape.title, "burst/"+shape.name
		versus := func(what, figure, baseline, against string, times *float64) measure {
			return ratio(title+what, "s", name+"/"+Ours+figure, name+"/"+baseline+figure, against, times)
		}
		add(versus("", "", Floor, "floor", new(overFloor[shape.name])),
			versus(", beside the writes that no design avoids", "", Writes, "floor with writes", new(1.05)),
			versus(": CPU of API server and etcd", "/api-cpu", Writes, "floor with writes", nil),
			versus(": CPU of the kubelets", "/kubelet-cpu", Floor, "floor", nil),
			// The floor's driver runs in the benchmark's process. The baseline is what our programs use while they only look on.
			versus(": CPU of listener-csi", "/own-cpu", Floor, "in the floor's burst", ownCPU[shape.name]))
	}
	add(
		atMost("Leader frozen: a new pod runs, slowest", "failover/frozen", "s", 10),
		// The simulated nodes run no pod. This target leaves a second for the start that would follow.
		atMost("Leader frozen, at 5,000: a new pod has its address, slowest", "scale/5000/probe/frozen", "s", 9),
		atMost("Leader drained: delay of a new pod, slowest", "failover/drained", "s", 2),
		atMost("Controller rolled: delay of a new pod, slowest", "failover/rolled", "s", 2),
		atMost("API server away for two minutes: delay behind a plain pod, slowest", "outage/later", "s", 10),
		ratio("A member's change to all files of a group of 50", "ms", "group/files", "group/writes", "50 plain writes", new(1.5)),
		atMost("200 Listeners of a shared class: writes to its Services", "shared/writes", "", 25),
		ratio("Address change to file change", "ms", "address/file", "address/watch", "write to watcher", new(5.0)),
		atMost("New volume: API writes", "calls/writes", "", 8),
		atMost("New inline volume: API writes", "calls/writes/inline", "", 5),
		atMost("New volume: API reads", "calls/reads", "", 1),
		atMost("New volume: calls by the node plugin", "calls/node", "", 0),
		atMost("Writes at rest, at 5,000", "scale/5000/writes/rest", "", 0),
		atMost("Writes on a controller restart, at 5,000", "scale/5000/writes/restart", "", 0),
		atMost("Node plugin memory, 100 volumes", "node/alone", "MiB", 24),
		atMost("Node plugin memory, with 5,000 more on other nodes", "node/among-others", "MiB", 24),
		atMost("Node plugin memory, 100 certificates", "node/tls", "MiB", 32),
		measure{title: "Their files in tmpfs, which that leaves out", unit: "MiB", quantile: most, figure: "node/tls/tmpfs"},
		measure{title: "Working set of the plugin's container, with those files", unit: "MiB", quantile: most, figure: "node/tls/container"},
		atMost("Controller memory at 1,000", "scale/1000/memory", "MiB", 128),
		atMost("Controller memory at 5,000", "scale/5000/memory", "MiB", 256),
		atMost("Controller memory at 10,000", "scale/10000/memory", "MiB", 288),
		ratio("Converge 5,000: time", "s", "scale/5000/converge/time", "scale/5000/plain/time", "plain client", new(1.3)),
		ratio("Converge 5,000: CPU of API server and etcd", "s", "scale/5000/converge/api-cpu", "scale/5000/plain/api-cpu", "plain client", nil),
		growth("Converge 5,000: controller CPU", "converge/cpu", "s", new(10.5)),
		atMost("Converge 5,000: reconciles for each Listener", "scale/5000/converge/reconciles", "", 8),
	)
	for _, kind := range []struct{ name, title string }{{"pod", "pod"}, {"service", "Service"}, {"node", "Node"}} {
		// A scan would make either ten times as high. The margin is for events that the queue folds into one.
		add(growth("One "+kind.title+" change at 5,000: reconciles", "change/"+kind.name+"/reconciles", "", new(1.1)),
			growth("One "+kind.title+" change at 5,000: controller CPU", "change/"+kind.name+"/cpu", "ms", nil))
	}
	add(
		atMost("Node heartbeat: reconciles", "scale/5000/change/heartbeat/reconciles", "", 0),
		atMost("Status of another pod: reconciles", "scale/5000/change/other-pod/reconciles", "", 0),
		growth("Restart at 5,000: filling the cache", "restart/fill", "s", nil),
		ratio("New pod's address during the resync of 5,000", "s", "scale/5000/probe/resync", "scale/5000/probe/rest", "at rest", new(4.0)),
		measure{title: "Reconciles of the resync still to come when it has that address", quantile: median, figure: "scale/5000/probe/overtaken"},
		measure{title: "3,000 pods arrive: all have addresses", unit: "s", quantile: median, figure: "churn/arrive"},
		measure{title: "3,000 pods leave: all is cleaned up", unit: "s", quantile: median, figure: "churn/leave"},
		ratio("3,000 pods come and go: controller memory", "MiB", "churn/memory", "churn/limit", "shipped limit", new(1.0)),
		atMost("3,000 pods come and go: objects left", "churn/left", "", 0),
	)
	return all
}
