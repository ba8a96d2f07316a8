// Package version holds the version of listener-csi.
package version

// Number is the version that every program reports. It is written only here: the Makefile reads this line for the
// image's tag and the release's file names, and "make generate" copies it into the chart.
//
// It is a variable so that a build can replace it with the linker's flag -X, as hack/last-release.sh has one do.
var Number = "0.3.0"
