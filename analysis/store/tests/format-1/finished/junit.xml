<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="quiz" tests="2" skipped="0" failures="1" errors="1" timestamp="2027-01-02T14:26:40.000+00:00" time="10.000">
    <testsuite name="smoke" tests="1" skipped="0" errors="0" failures="1" timestamp="2027-01-02T14:26:40.000+00:00" time="9.000">
        <properties>
            <property name="run_id" value="format-1"/>
            <property name="mode" value="mixed"/>
            <property name="seed" value="1"/>
            <property name="build" value="rejected"/>
            <property name="usecase quiz" value="not functional"/>
        </properties>
        <testcase name="test 1" classname="smoke.quiz" time="9.000">
            <properties>
                <property name="verdict" value="failed"/>
                <property name="test_id" value="1"/>
                <property name="requirement" value="R1"/>
                <property name="dropped" value="pc-3 (lost)"/>
            </properties>
            <failure message="failed" type="failed"/>
            <system-out>dropped: pc-3 (lost)</system-out>
        </testcase>
    </testsuite>
    <testsuite name="quiz" tests="1" skipped="0" errors="1" failures="0" timestamp="2027-01-02T14:26:40.000+00:00" time="1.000">
        <properties>
            <property name="run_id" value="format-1"/>
            <property name="mode" value="mixed"/>
            <property name="seed" value="1"/>
            <property name="build" value="undecided"/>
        </properties>
        <testcase name="test 2" classname="quiz" time="1.000">
            <properties>
                <property name="verdict" value="interrupted"/>
                <property name="test_id" value="2"/>
            </properties>
            <error message="interrupted" type="interrupted"/>
        </testcase>
    </testsuite>
</testsuites>
