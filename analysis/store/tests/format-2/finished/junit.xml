<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="quiz" tests="2" skipped="0" failures="1" errors="1" timestamp="2027-01-04T14:10:41.679+00:00" time="10.000">
    <testsuite name="quiz" tests="2" skipped="0" errors="1" failures="1" timestamp="2027-01-04T14:10:41.679+00:00" time="19.000">
        <properties>
            <property name="run_id" value="20270104T141041-34c734a4"/>
            <property name="mode" value="real"/>
            <property name="seed" value="1"/>
            <property name="build" value="rejected"/>
        </properties>
        <testcase name="test 1" classname="quiz" time="9.000">
            <properties>
                <property name="verdict" value="degraded"/>
                <property name="dropped" value="pc-4 (lost)"/>
                <property name="test_id" value="1"/>
                <property name="cause" value="absent-member"/>
            </properties>
            <failure message="ran without pc-3, lost before it began" type="degraded">degraded: ran without pc-3, lost before it began
0:00:02.000 pc-4 at quiz.score:7 (lost): silent</failure>
            <system-out>dropped: pc-4 (lost)</system-out>
        </testcase>
        <testcase name="test 2" classname="quiz" time="10.000">
            <properties>
                <property name="verdict" value="interrupted"/>
                <property name="test_id" value="2"/>
                <property name="cause" value="interrupted"/>
            </properties>
            <error message="interrupted" type="interrupted">interrupted</error>
        </testcase>
    </testsuite>
</testsuites>
