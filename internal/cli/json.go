package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/go-logr/logr"
)

// jsonSink writes one object a line, with the keys of Kubernetes' JSON logs: ts in milliseconds,
// caller, msg, and v or err.
type jsonSink struct {
	handler slog.Handler
	depth   int
}

func newJSONSink(w io.Writer) *jsonSink {
	return &jsonSink{handler: slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: readable})}
}

func readable(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case slog.Level:
		return slog.Attr{}
	case fmt.Stringer:
		return slog.String(attr.Key, fmt.Sprint(value)) // Sprint survives a nil pointer.
	}
	return attr
}

func (s *jsonSink) Init(info logr.RuntimeInfo) { s.depth += info.CallDepth }

// Enabled leaves the choice to klog, which has applied --v and --vmodule by now.
func (*jsonSink) Enabled(int) bool { return true }

func (s *jsonSink) Info(level int, message string, fields ...any) {
	s.write(message, slog.Int("v", level), fields)
}

func (s *jsonSink) Error(err error, message string, fields ...any) {
	var cause slog.Attr
	if err != nil {
		cause = slog.Any("err", err)
	}
	s.write(message, cause, fields)
}

func (s *jsonSink) write(message string, kind slog.Attr, fields []any) {
	_, file, line, _ := runtime.Caller(s.depth + 2)
	record := slog.NewRecord(time.Time{}, slog.LevelInfo, strings.TrimSuffix(message, "\n"), 0)
	record.AddAttrs(
		slog.Float64("ts", float64(time.Now().UnixMicro())/1000),
		slog.String("caller", fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(file)), path.Base(file), line)),
		kind,
	)
	record.Add(fields...)
	_ = s.handler.Handle(context.Background(), record) // There is nowhere to report a failed log.
}

func (s *jsonSink) WithValues(fields ...any) logr.LogSink {
	return &jsonSink{handler: slog.New(s.handler).With(fields...).Handler(), depth: s.depth}
}

func (s *jsonSink) WithName(name string) logr.LogSink { return s.WithValues("logger", name) }

func (s *jsonSink) WithCallDepth(depth int) logr.LogSink {
	return &jsonSink{handler: s.handler, depth: s.depth + depth}
}
