package report

import (
	"bytes"
	"fmt"
	"math"
)

var series = []struct{ name, title, colour string }{
	{Floor, "floor", "#6b7280"}, {Ours, "listener-csi", "#0072b2"}, {Retry, "retry model", "#d55e00"},
}

// plot draws each sample of a pod's start as a dot, with a bar at the median.
func plot(figures Figures) []byte {
	const width, left, right, top, line, group = 760, 270, 700, 48, 20, 76
	bottom, longest := top+group*len(startShapes), 0.5
	for _, shape := range startShapes {
		for _, s := range series {
			if slowest := figures.at("start/"+shape.name+"/"+s.name, most); slowest != nil {
				longest = max(longest, math.Ceil(2**slowest)/2)
			}
		}
	}
	x := func(seconds float64) float64 { return left + (right-left)*seconds/longest }

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`, width, bottom+32)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="12" y="24" font-size="15" font-weight="bold">From a pod's creation to its first instruction</text>`)
	draw(`<text x="%d" y="%d" text-anchor="end">median</text>`, width-8, top-6)
	for tick := 0.0; tick <= longest; tick += math.Ceil(longest/4) / 2 {
		draw(`<path d="M%.1f %dV%d" stroke="#e5e7eb"/>`, x(tick), top, bottom)
		draw(`<text x="%.1f" y="%d" text-anchor="middle">%g s</text>`, x(tick), bottom+16, tick)
	}
	for i, shape := range startShapes {
		draw(`<text x="12" y="%d" font-weight="bold">%s</text>`, top+i*group+line+16, shape.title)
		for j, s := range series {
			name, y := "start/"+shape.name+"/"+s.name, top+i*group+j*line+12
			middle := figures.at(name, median)
			if middle == nil {
				continue
			}
			draw(`<g fill="%s"><text x="%d" y="%d" text-anchor="end">%s</text>`, s.colour, left-8, y+4, s.title)
			for _, sample := range figures[name] {
				draw(`<circle cx="%.1f" cy="%d" r="3.5" opacity="0.4"/>`, x(sample), y)
			}
			draw(`<path d="M%.1f %dv16" stroke="black" stroke-width="1.5"/>`, x(*middle), y-8)
			draw(`<text x="%d" y="%d" text-anchor="end">%.2f s</text></g>`, width-8, y+4, *middle)
		}
	}
	draw(`</svg>`)
	return svg.Bytes()
}
