#!/usr/bin/env bats
# Other people's readers accept JUnit and OpenMetrics, and find hostile names as they were written.
load ../helpers/report

# Debian's modules are not in a version manager's Python.
PYTHON=/usr/bin/python3
NAME=$'a"} 1\n]]><x/>&amp;\\n\'中\xef\xbf\xbf'

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	{ records everything "$NAME" && records recent "$NAME" && records everything; } |
		kdt-report --report out.xml --report out.prom -t "$NAME" >/dev/null
}

@test "junitparser reads every case, and its counts are the suite's" {
	"$PYTHON" -c 'import junitparser' || lacking "python3-junitparser is not installed"
	"$PYTHON" - <<-'END'
		from junitparser import JUnitXml
		suite, = JUnitXml.fromfile("out.xml")
		stated = suite.tests, suite.failures, suite.errors
		suite.update_statistics()
		assert stated == (suite.tests, suite.failures, suite.errors) == (8, 6, 1), stated
		name = "a\"} 1\\x0a]]><x/>&amp;\\n'中\\uffff"
		assert suite.name == name, suite.name
		assert any(case.classname == name for case in suite), [case.classname for case in suite]
		assert len({(case.classname, case.name) for case in suite}) == 8
	END
}

@test "promtool has no complaint, for a lab either" {
	PATH=$PATH:$KDT_BUILD/prometheus/usr/bin
	command -v promtool >/dev/null || lacking "promtool is not installed"
	promtool check metrics <out.prom
	records lab 8 | kdt-stats --trend -p 2>/dev/null | kdt-report -f openmetrics >lab.prom
	grep -q kdt_trend_latest lab.prom
	promtool check metrics <lab.prom
}

@test "the strict OpenMetrics parser of Prometheus's client finds each series once" {
	"$PYTHON" -c 'import prometheus_client' || lacking "python3-prometheus-client is not installed"
	"$PYTHON" - <<-'END'
		from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
		samples = [sample for family in parse(open("out.prom").read()) for sample in family.samples]
		assert len({(one.name, str(sorted(one.labels.items()))) for one in samples}) == len(samples)
		totals = {one.labels["app"]: one.value for one in samples if one.labels.get("phase") == "total"}
		assert totals == {"a\"} 1\\x0a]]><x/>&amp;\\n'中\uffff": 0.26, "com.example.shop": 0.26}, totals
	END
}
