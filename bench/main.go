// Command bench is the load generator behind `cargo xtask bench`.
//
// It reads one job from standard input as a line of JSON, runs it with franz-go, and answers with
// one line of JSON. It knows nothing of which broker it faces.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
)

// A job names the cluster and holds exactly one task.
type job struct {
	Bootstrap []string `json:"bootstrap"`
	Task      struct {
		Fill   *fill   `json:"fill"`
		Await  *await  `json:"await"`
		Stream *stream `json:"stream"`
	} `json:"task"`
}

func (j job) run(ctx context.Context) (any, error) {
	cluster := cluster(j.Bootstrap)
	switch {
	case j.Task.Fill != nil:
		return nil, j.Task.Fill.run(ctx, cluster)
	case j.Task.Await != nil:
		return nil, j.Task.Await.run(ctx, cluster)
	case j.Task.Stream != nil:
		return j.Task.Stream.run(ctx, cluster)
	}
	return nil, errors.New("the job has none of fill, await and stream")
}

func run() error {
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return fmt.Errorf("reading the job: %w", err)
	}
	answer, err := j.run(context.Background())
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(answer)
}

func main() {
	// The generator shares its cores with the broker, so it spends memory to save collections.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(2 << 30)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "load generator:", err)
		os.Exit(1)
	}
}
