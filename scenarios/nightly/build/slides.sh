# Stands in for a part of the build that is a file. Edit it, and the slides suite runs again.
echo "showing slide $1"
