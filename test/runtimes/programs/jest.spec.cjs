const [switchgear, http, testing] = [require('switchgear'), require('switchgear/http'), require('switchgear/testing')];

require('./fake-timers.cjs')({ test, expect, afterEach, timers: jest, switchgear, http, testing });
