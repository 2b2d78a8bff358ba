<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="quiz" tests="2" skipped="0" failures="0" errors="1" timestamp="2027-01-04T16:46:52.576+00:00" time="10.000">
    <testsuite name="quiz" tests="2" skipped="0" errors="1" failures="0" timestamp="2027-01-04T16:46:52.576+00:00" time="19.000">
        <properties>
            <property name="run_id" value="20270104T164652-b3e16116"/>
            <property name="mode" value="real"/>
            <property name="seed" value="1"/>
            <property name="build" value="undecided"/>
        </properties>
        <testcase name="test 0" classname="quiz" time="10.000">
            <properties>
                <property name="verdict" value="interrupted"/>
                <property name="test_id" value="0"/>
                <property name="cause" value="interrupted"/>
            </properties>
            <error message="interrupted" type="interrupted">interrupted</error>
        </testcase>
        <testcase name="test 1" classname="quiz" time="9.000">
            <properties>
                <property name="verdict" value="passed"/>
                <property name="test_id" value="1"/>
            </properties>
        </testcase>
    </testsuite>
</testsuites>
