#!/bin/bash
cd reports && tar -cf ../reports.tar *.csv
