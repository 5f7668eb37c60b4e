package main

import (
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestReportShowsBothDriversAndMarksAMiss(t *testing.T) {
	drivers := []driver{{name: "ours"}, {name: "a<b"}}
	times := func(first, second float64) []figure {
		return []figure{{name: "time", value: first, unit: timesEC2, limit: new(1.15)}, {name: "time", value: second, unit: timesEC2}}
	}
	rows := []row{{"met", times(1.15, 2.5)}, {"missed", times(1.16, 2)}}

	var table strings.Builder
	if err := writeTable(&table, drivers, rows); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"| met | time | 1.15 × EC2's time | 2.50 × EC2's time | ≤ 1.15 |", "| missed | time | 1.16 × EC2's time | 2.00 × EC2's time | ≤ 1.15: MISSED |"} {
		if !strings.Contains(strings.Join(strings.Fields(table.String()), " "), want) {
			t.Errorf("the table lacks %q:\n%s", want, &table)
		}
	}

	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(plot(drivers, rows)), &svg); err != nil || !slices.Contains(svg.Texts, "a<b") || !slices.Contains(svg.Texts, "2.50") {
		t.Errorf("the plot says %q: %v", svg.Texts, err)
	}
}

func TestOnlyTheFirstDriversMissesFailTheRun(t *testing.T) {
	for _, test := range []struct {
		first, second float64
		want          string
	}{
		{first: 1.15, second: 2},
		{first: 1, second: math.NaN()},
		{first: 1.16, second: 1, want: "burst, time: 1.16"},
		{first: math.NaN(), second: 1, want: "burst, time: –"},
	} {
		measured := func(value float64) figure {
			return figure{name: "time", value: value, unit: timesEC2, limit: new(1.15)}
		}
		err := checkTargets([]row{{"burst", []figure{measured(test.first), measured(test.second)}}})
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestRowsOfFinishedScenariosOutliveAFailure(t *testing.T) {
	done := []figure{{name: "time", value: 1.1}}
	rows := rowsOf([]scenario{{name: "finished"}, {name: "failed for one driver"}, {name: "not begun"}}, [][][]figure{{done, done}, {done, nil}, {nil, nil}})
	if len(rows) != 1 || rows[0].work != "finished" || len(rows[0].figures) != 2 {
		t.Errorf("got %+v", rows)
	}
}
